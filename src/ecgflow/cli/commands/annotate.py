import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from ecgflow.errors import EcgflowError


def command(
    files: Annotated[list[Path], Argument(help="ECGs, or files of RR intervals.", readable=False)],
    out: Annotated[Path, Option(help="The folder for the results.")],
    beats: Annotated[str | None, Option(help="Use this annotator's beats, such as atr.")] = None,
    fs: Annotated[float | None, Option(help="Samples a second, if a file lacks it.")] = None,
    lead: Annotated[str | None, Option(help="Read this lead alone.")] = None,
    model: Annotated[str | None, Option(help="A run's folder or MLflow model URI.")] = None,
) -> None:
    """Label each beat and rhythm, and write a table, WFDB annotations and a page."""
    from ecgflow.api import annotate, choose_model

    classifier = choose_model(model)
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise EcgflowError(f"Cannot write to {out}: {error.strerror}.") from error
    written: dict[str, Path] = {}
    failures = 0
    for file in files:
        try:
            result = annotate(file, fs=fs, lead=lead, beats=beats, model=classifier)
            # Some file systems take names that differ in case for one.
            first = written.setdefault(result.name.casefold(), result.path)
            if first != result.path:
                raise EcgflowError(f"its results would replace those of {first}; use another --out")
            page = result.write(out)
        except Exception as error:  # Even a fault of ours must not cost the rest of the batch.
            cause = error if isinstance(error, EcgflowError | OSError) else repr(error)
            print(f"Error: {file}: {cause}", file=sys.stderr)
            failures += 1
            continue
        print(f"{file}: {result.headline}; see {page}", flush=True)
        for note in result.notes:
            print(f"  {note}", file=sys.stderr)
        failures += not result.is_ecg
    if failures and len(files) > 1:
        print(f"{failures} of {len(files)} files failed.", file=sys.stderr)
    raise Exit(1 if failures else 0)
