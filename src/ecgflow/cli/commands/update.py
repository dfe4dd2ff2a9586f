from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def command(
    learner: Annotated[Path, Argument(help="A saved learner's folder, or its run's.")],
    table: Annotated[Path, Argument(help="A CSV with the columns file, label and patient.")],
    out: Annotated[Path, Option(help="A new folder for the updated learner.")],
    name: Annotated[str | None, Option(help="The task's name; by default --out's.")] = None,
    fs: Annotated[float | None, Option(help="Samples a second, if a file lacks it.")] = None,
    lead: Annotated[str | None, Option(help="Read this lead.")] = None,
    redistributable: Annotated[
        bool, Option("--redistributable", help="Let DVC push frames of these recordings.")
    ] = False,
) -> None:
    """Teach a saved continual learner a new task, and show what it forgot."""
    from ecgflow.data.frames import read_frames
    from ecgflow.learning.continual import update
    from ecgflow.learning.continual.saved import SavedLearner
    from ecgflow.report.style import SIMULATED

    update.check_destination(out)
    saved = SavedLearner.load(learner)
    form = (saved.learner.recipe.seconds, saved.learner.network.length)
    new = read_frames(table, *form, update.MOST_FRAMES, fs, lead)
    known = saved.learner.recipe.classes
    changes = update.update_learner(
        saved,
        new.frames,
        new.labels,
        new.patients,
        name=name or out.absolute().name,
        out=out,
        redistributable=redistributable,
    )
    shown = changes.drop(columns="simulated")
    print(shown.to_string(index=False, float_format="{:.3f}".format, na_rep="-"))
    for note in [*new.notes, *([f"{SIMULATED}."] if saved.simulated else [])]:
        print(note)
    if added := saved.learner.recipe.classes[len(known) :]:
        print(f"New classes: {', '.join(one.partition(':')[2] for one in added)}.")
    print(f"The updated learner and this table are in {out}.")
