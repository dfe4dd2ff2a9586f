from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option


def command(
    files: Annotated[
        list[Path],
        Argument(help="Reviewed results; or labelled ECGs, a folder or a sheet.", readable=False),
    ],
    out: Annotated[Path, Option(help="A new folder for the model and its scores.")],
    model: Annotated[str | None, Option(help="Start from this folder or MLflow URI.")] = None,
    reach: Annotated[
        Literal["auto", "people", "source"],
        Option(help="Whom it corrects: the reviewed people, or others too; auto, if that helps."),
    ] = "auto",
    replay: Annotated[
        list[Path] | None, Option(help="ECGs whose labels are to stay as they are. Repeatable.")
    ] = None,
    register: Annotated[str | None, Option(help="Add it to MLflow under this name.")] = None,
    annotator: Annotated[str, Option(help="The suffix of WFDB files of labels.")] = "atr",
    beats: Annotated[str | None, Option(help="Use this annotator's beats, such as atr.")] = None,
    fs: Annotated[float | None, Option(help="Samples a second, if a file lacks it.")] = None,
    lead: Annotated[str | None, Option(help="Read this lead alone.")] = None,
    jobs: Annotated[int | None, Option(min=1, help="The most cores to use.")] = None,
) -> None:
    """Teach the beat model your reviewed labels, and score it on held-out people and time."""
    from ecgflow.api import choose_model
    from ecgflow.holter.cohort.listing import list_recordings, without_label_files
    from ecgflow.holter.cohort.register import Entry
    from ecgflow.holter.finetune.batch import Finetuning
    from ecgflow.holter.finetune.fitting import tunable
    from ecgflow.holter.finetune.inputs import list_reviewed
    from ecgflow.learning.continual.update import check_destination

    check_destination(out)
    finetuning = Finetuning(tunable(choose_model(model)), annotator, jobs)
    options = Entry("", fs=fs, lead=lead, beats=beats)
    entries = list_reviewed(without_label_files(files, annotator), options, annotator, out)
    finetuning.run(entries, list_recordings(replay or [], Entry(""), out), reach, out.absolute())
    print(f"See {out / 'scores.csv'}. Use the model with: ecgflow annotate --model {out}")
    if register:
        from ecgflow.tracking.finetuned import register_finetuned

        print(f"In MLflow, it is {register_finetuned(out, register)}")
    raise Exit(1 if finetuning.failed else 0)
