"""Would densities give `annotate` a better confidence than its Platt lines?

    python benchmarks/svm_confidence.py results/standard/runs/beats/extended-ds2-best-split0-*

For the calls of each class, the logits of right calls and of wrong ones each get a density. They
are fitted on four fifths of the runs' test patients and scored on the rest, in turn, as is a new
Platt line. `shipped` is the runs' own confidence, which was fitted on validation patients.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import logit

from ecgflow.evaluation import calibration
from ecgflow.evaluation.intervals import estimate_with_interval, patient_weights
from ecgflow.evaluation.predictions import read_predictions
from ecgflow.models.confidence import DENSITIES, DensityConfidence

FOLDS = 5
CALLS_A_PATIENT = 50  # As in fitting the shipped lines.


def cross_fitted(calls: pd.DataFrame) -> pd.DataFrame:
    stated = {name: np.empty(len(calls)) for name in ("platt", *DENSITIES)}
    for fold in range(FOLDS):
        held = (calls["person"] % FOLDS == fold).to_numpy()
        known = calls[~held].sample(frac=1, random_state=0).groupby("person").head(CALLS_A_PATIENT)
        line = calibration.fit_line(known["p"].to_numpy(), known["right"], np.ones(len(known)))
        stated["platt"][held] = calibration.confidence(calls["p"][held].to_numpy(), *line)
        for name, density in DENSITIES.items():
            model = DensityConfidence(density()).fit(known[["logit"]], known["right"])
            stated[name][held] = model.predict_proba(calls[["logit"]][held])[:, 1]
    return calls.assign(shipped=calls["confidence"], **stated)


def resampled(rows: pd.DataFrame, name: str, weights: np.ndarray) -> dict[str, np.ndarray]:
    """The Brier score and the expected calibration error, for each resample of patients."""
    stated, right, person = (rows[column].to_numpy() for column in (name, "right", "person"))
    people = weights.shape[1]
    errors, counts = (
        weights @ np.bincount(person, w, people) for w in ((stated - right) ** 2, None)
    )
    sums = np.tensordot(weights, calibration.calibration_sums(stated, right, person, people), 1)
    return {"Brier": errors / counts, "ECE": calibration.expected_calibration_error(sums)}


def main(folders: list[str]) -> None:
    runs = [read_predictions(Path(f), variant="main", partition="test") for f in folders]
    people = pd.Index(sorted(set(runs[0]["patient"])))
    weights = patient_weights(len(people), 2000)
    for called in "VS":
        tables = []
        for run in runs:
            calls = run[run["predicted"] == called]
            p = calls[f"p_{called}"].astype(float).clip(1e-7, 1 - 1e-7)
            person, right = people.get_indexer(calls["patient"]), calls["label"] == called
            tables.append(
                cross_fitted(calls.assign(p=p, logit=logit(p), person=person, right=right))
            )
        rows = pd.concat(tables)
        shipped = resampled(rows, "shipped", weights)
        for name in ("shipped", "platt", *DENSITIES):
            for metric, values in resampled(rows, name, weights).items():
                gap = "{:+.3f} ({:+.3f} to {:+.3f})".format(
                    *estimate_with_interval(values - shipped[metric])
                )
                print(f"{called} calls  {name:<9}{metric:<6}{values[0]:.3f}  minus shipped {gap}")


if __name__ == "__main__":
    main(sys.argv[1:] or sys.exit(__doc__))
