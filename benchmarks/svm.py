"""The SVM study's speed and density targets: ECGFLOW_MIRROR=DIR python benchmarks/svm.py"""

import sys
from functools import partial

import numpy as np
import pandas as pd
from measure import command, fastest, missed, real_mirror, report, scratch
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.svm import SVC

from ecgflow.data.datasets import wave_sets
from ecgflow.models.densities import KernelSmoothing, ReducedSetDensity
from ecgflow.models.representations import MagnitudeScaler
from ecgflow.models.svm_search import GridSVM

PERG = "physionet.org/files/perg-ioba-dataset/1.0.0"
WISCONSIN = "archive.ics.uci.edu/ml/machine-learning-databases/breast-cancer-wisconsin"
# Means, standard deviations and weights.
MIXTURES = {
    "two humps": ([[-1], [1]], [[0.67], [0.67]], [0.5, 0.5]),
    "skewed": ([[0], [1.5]], [[1], [0.33]], [0.75, 0.25]),
    "spike": ([[0], [0]], [[1], [0.1]], [2 / 3, 1 / 3]),
    "three in a plane": (
        [[-2, 0], [2, 1], [0, 3]],
        [[1, 0.7], [0.6, 1], [0.8, 0.8]],
        [0.4, 0.3, 0.3],
    ),
}
DRAWS = 20


def search(name: str, waves: np.ndarray, positive: np.ndarray, step: float) -> None:
    """Both sides search the same points on the same folds, on one core."""
    scaled, ours = MagnitudeScaler().fit_transform(waves), GridSVM(step=step)
    seconds = fastest(partial(ours.fit, scaled, positive))
    points = [{"C": [cost], "gamma": [gamma]} for cost, gamma in np.exp(ours.points_)]
    peer = GridSearchCV(SVC(), points, cv=PredefinedSplit(ours.folds_[0]))
    peer_seconds = fastest(partial(peer.fit, scaled, positive), 1)
    folds = [peer.cv_results_[f"split{fold}_test_score"] for fold in range(4)]
    gaps = np.abs(100 * np.average(folds, 0, np.bincount(ours.folds_[0])) - ours.scores_)
    report(f"{name}, {len(points)} points: GridSVM", seconds, "s")
    report("  GridSearchCV", peer_seconds, "s")
    report("  speed-up", peer_seconds / seconds, "x", least=3)
    report("  points with the same accuracy", 100 * np.mean(gaps < 1e-6), "%")
    report("  greatest gap in accuracy, ln C < 10", gaps[ours.points_[:, 0] < 10].max(), "%")
    report("  greatest gap in accuracy, anywhere", gaps.max(), "%")


def overlap(first: tuple[np.ndarray, ...], second: tuple[np.ndarray, ...]) -> float:
    """The integral of two mixtures' product."""
    variances, gaps = first[1][:, None] ** 2 + second[1] ** 2, first[0][:, None] - second[0]
    products = np.exp(-(gaps**2) / (2 * variances)) / np.sqrt(2 * np.pi * variances)
    return float(first[2] @ products.prod(-1) @ second[2])


def densities(name: str, truth: tuple[np.ndarray, ...]) -> None:
    errors, kept = np.zeros(2), 0
    for rng in map(np.random.default_rng, range(DRAWS)):
        parts = rng.choice(len(truth[2]), 1000, p=truth[2])
        points = rng.normal(truth[0][parts], truth[1][parts])
        for index, fit in enumerate(
            (KernelSmoothing().fit(points), ReducedSetDensity().fit(points))
        ):
            found = (fit.centres_, np.diag(fit.root_)[None], fit.weights_)
            errors[index] += (
                overlap(found, found) - 2 * overlap(found, truth) + overlap(truth, truth)
            )
        kept = max(kept, len(fit.centres_))
    report(f"RSDE, {name}: most points kept of 1,000", kept, "", most=200)
    report(
        "  mean integrated squared error over kernel smoothing's",
        errors[1] / errors[0],
        "x",
        most=1.1,
    )


def own_table(waves: np.ndarray, labels: np.ndarray, people: np.ndarray) -> None:
    with scratch() as folder:
        table = pd.DataFrame(waves).assign(label=labels, person=people)
        table.to_csv(folder / "waves.csv", index=False)
        cost = command(
            folder, "ecgflow", "waveforms", "waves.csv", "--label=label", "--group=person"
        )
    report(f"ecgflow waveforms, {len(waves)} waves of {waves.shape[1]} points", cost.seconds, "s")
    report("  memory", cost.megabytes, "MB")


if __name__ == "__main__":
    mirror = real_mirror()
    iris = wave_sets.read_iris(mirror, [])
    perg = wave_sets.read_perg(
        mirror / PERG, [f"csv/{f.name}" for f in (mirror / PERG).glob("csv/*")]
    )
    cells = wave_sets.read_wisconsin(mirror / WISCONSIN, ["breast-cancer-wisconsin.data"])
    search("Iris versicolor", iris["waves"], iris["labels"] == "versicolor", 1)
    search("PERG", perg["waves"], perg["labels"] == "abnormal", 3)
    search("Wisconsin", cells["waves"], cells["labels"] == "malignant", 3)
    for title, mixture in MIXTURES.items():
        densities(title, tuple(np.array(part, float) for part in mixture))
    for count in (38, None):
        own_table(*(perg[name][:count] for name in ("waves", "labels", "people")))
    sys.exit(f"Missed: {'; '.join(missed)}" if missed else 0)
