from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

import ecgflow


def command(
    file: Annotated[
        Path,
        Argument(
            help="A recording (WFDB, EDF or text), or a .npy or .npz file of signals or images.",
            readable=False,
        ),
    ],
    out: Annotated[Path, Option(help="The page, as NAME.html, or a folder for it.")] = Path(),
    most: Annotated[int, Option(help="Draw at most this many examples.")] = 10_000,
    distance: Annotated[
        Literal["image", "bottleneck", "wasserstein"], Option(help="How diagrams are compared.")
    ] = "image",
    seed: Annotated[int, Option(min=0, help="Decides the draw, and t-SNE's start.")] = 0,
    fs: Annotated[float | None, Option(help="Recording: samples a second, if not given.")] = None,
    lead: Annotated[str | None, Option(help="Recording: read this lead alone.")] = None,
    beats: Annotated[
        str | None, Option(help="Recording: take beats and true classes from, say, atr.")
    ] = None,
    model: Annotated[str | None, Option(help="Recording: a run's folder or MLflow URI.")] = None,
    labels: Annotated[Path | None, Option(help="Array: a label for each example.")] = None,
    predicted: Annotated[Path | None, Option(help="Array: a prediction for each.")] = None,
    threshold: Annotated[float | None, Option(help="Images: where ink begins.")] = None,
    lag: Annotated[int | None, Option(min=1, help="Signals: the delay, in samples.")] = None,
) -> None:
    """Write a page that maps beats, signals or images by their topology."""
    from ecgflow.explorer.own_file import Request, explore

    label_files = {"labels": labels, "predicted": predicted}
    request = Request(file, most, seed, fs, lead, beats, model, label_files, threshold, lag)
    options = {"fs": fs, "lead": lead, "beats": beats, "model": model}
    # `annotate` loads torch when first named, which an array of examples does without.
    print(explore(request, distance, out, lambda source: ecgflow.annotate(source, **options)))
