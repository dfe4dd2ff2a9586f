from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from ecgflow.errors import EcgflowError


def command(
    files: Annotated[
        list[Path],
        Argument(help="ECGs or RR files; or a folder or sheet of them.", readable=False),
    ],
    out: Annotated[Path, Option(help="The folder for the results.")],
    beats: Annotated[str | None, Option(help="Use this annotator's beats, such as atr.")] = None,
    fs: Annotated[float | None, Option(help="Samples a second, if a file lacks it.")] = None,
    lead: Annotated[str | None, Option(help="Read this lead alone.")] = None,
    model: Annotated[str | None, Option(help="A run's folder or MLflow model URI.")] = None,
    jobs: Annotated[int | None, Option(min=1, help="The most cores to use.")] = None,
) -> None:
    """Label each beat and rhythm, and write tables, WFDB annotations and pages."""
    from ecgflow.api import model_folder
    from ecgflow.holter.cohort.batch import annotate_all
    from ecgflow.holter.cohort.listing import list_recordings
    from ecgflow.holter.cohort.register import Entry
    from ecgflow.holter.labelling import load_model, model_digest

    with model_folder(model) as folder:
        classifier, content = load_model(folder), model_digest(folder)
    if model and Path(model).exists():
        model = str(Path(model).absolute())
    entries = list_recordings(files, Entry("", fs=fs, lead=lead, beats=beats, model=model), out)
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise EcgflowError(f"Cannot write to {out}: {error.strerror}.") from error
    raise Exit(0 if annotate_all(entries, classifier, content, out, jobs) else 1)
