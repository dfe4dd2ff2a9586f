from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from ecgflow.errors import EcgflowError

if TYPE_CHECKING:
    import pandas as pd

    from ecgflow.evaluation.comparison import Comparison

_MOST_PATIENTS_SHOWN = 40
_RUNS = "A method, for all of its runs; a run's folder; or an MLflow run's id or name."


def command(
    a: Annotated[str, Argument(help=_RUNS)],
    b: Annotated[str, Argument(help="What to subtract from A, named likewise.")],
    experiment: Annotated[
        str | None, Option(help="The experiment, scenario or further test set.")
    ] = None,
    partition: Annotated[
        Literal["test", "validation"], Option(help="Choose a design on validation.")
    ] = "test",
    metric: Annotated[str | None, Option(help="The metric to show by patient.")] = None,
    resamples: Annotated[
        int, Option(min=100, max=100_000, help="Resamples of the patients.")
    ] = 2000,
    out: Annotated[Path | None, Option(help="A new CSV file for every figure.")] = None,
) -> None:
    """Give A minus B on the same examples, with 95% intervals, and for each patient."""
    from ecgflow.config.schema import unknown
    from ecgflow.evaluation.comparison import compare
    from ecgflow.pipeline.run_lookup import find_pair

    if out and out.exists():
        raise EcgflowError(f"{out} exists; give --out a new file.")
    result = compare(*find_pair(a, b, experiment), experiment, partition, resamples)
    metrics = list(result.patients["metric"].unique())
    if metric and metric not in metrics:
        raise EcgflowError(f"By patient: {unknown('metric', metric, metrics)}.")

    print(f"A: {result.titles[0]}\nB: {result.titles[1]}\n")
    print(f"A minus B, {partition} patients: {result.patient_count}; 95% intervals")
    print(_text(result.overall))
    for shown in [metric] if metric else metrics[:1]:
        _show_patients(result, shown)
    for note in result.notes:
        print(note)
    if result.simulated:
        print("The data is simulated, and supports no claim.")
    if out:
        _write(result, out)


def _show_patients(result: "Comparison", metric: str) -> None:
    rows = result.patients[result.patients["metric"] == metric].drop(columns="metric")
    rows = rows.sort_values("difference", kind="stable")
    # Means over runs that tie may differ in their last bits.
    gap, lacking = rows["difference"].round(12), result.patient_count - len(rows)
    print(
        f"\n{metric} by patient: A is higher in {(gap > 0).sum()}, lower in {(gap < 0).sum()} and "
        f"equal in {(gap == 0).sum()}" + (f"; it is undefined in {lacking}" if lacking else "")
    )
    half = _MOST_PATIENTS_SHOWN // 2
    if len(rows) > _MOST_PATIENTS_SHOWN:
        print(f"These are the {half} at either end; --out writes them all.")
        rows = rows.iloc[[*range(half), *range(-half, 0)]]
    print(_text(rows))


def _text(table: "pd.DataFrame") -> str:
    signed = dict.fromkeys(("difference", "ci_low", "ci_high"), "{:+.4f}".format)
    return str(table.to_string(index=False, formatters=signed, float_format="%.4f", na_rep="-"))


def _write(result: "Comparison", out: Path) -> None:
    import pandas as pd

    from ecgflow.storage import replacing

    table = pd.concat([result.overall.assign(patient="all"), result.patients])
    table = table[["patient", *result.overall]].assign(simulated=result.simulated)
    try:
        with replacing(out) as draft:
            table.to_csv(draft, index=False, float_format="%.6g")
    except OSError as error:
        raise EcgflowError(f"Cannot write {out}: {error.strerror}.") from error
    print(f"Wrote {out}.")
