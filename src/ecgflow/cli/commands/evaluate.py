from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option


def command(
    files: Annotated[
        list[Path],
        Argument(help="Labelled ECGs; or a folder or sheet of them.", readable=False),
    ],
    out: Annotated[Path, Option(help="The CSV file for the scores.")] = Path("scores.csv"),
    model: Annotated[str | None, Option(help="A run's folder or MLflow model URI.")] = None,
    annotator: Annotated[str, Option(help="The suffix of WFDB files of labels.")] = "atr",
    beats: Annotated[str | None, Option(help="Use this annotator's beats, such as atr.")] = None,
    fs: Annotated[float | None, Option(help="Samples a second, if a file lacks it.")] = None,
    lead: Annotated[str | None, Option(help="Read this lead alone.")] = None,
    jobs: Annotated[int | None, Option(min=1, help="The most cores to use.")] = None,
) -> None:
    """Score a model against the labels beside recordings: detection, each class, and AF."""
    from ecgflow.api import choose_model
    from ecgflow.holter.cohort.listing import list_recordings, without_label_files
    from ecgflow.holter.cohort.register import Entry
    from ecgflow.holter.scoring.batch import evaluate_all

    classifier, out = choose_model(model), out / "scores.csv" if out.is_dir() else out
    files = without_label_files(files, annotator)
    entries = list_recordings(files, Entry("", fs=fs, lead=lead, beats=beats), out)
    raise Exit(0 if evaluate_all(entries, classifier, annotator, out, jobs) else 1)
