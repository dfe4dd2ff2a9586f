"""`ecgflow explore`: from a user's file to the explorer's page."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ecgflow.config.explorer import FEWEST_EXAMPLES, MOST_EXAMPLES, Layout
from ecgflow.config.schema import Features
from ecgflow.data.formats.arrays import SUFFIXES, as_labels, read_arrays, read_label_file
from ecgflow.data.outputs import Outputs, input_digest
from ecgflow.errors import EcgflowError
from ecgflow.explorer.examples import ExampleTopology
from ecgflow.explorer.maps import embed, even_sample
from ecgflow.explorer.page import Listing, beat_name, render_page
from ecgflow.topology.pictures import find_ink

if TYPE_CHECKING:
    from ecgflow.holter.annotation import Annotation

Annotate = Callable[[Path | np.ndarray], "Annotation"]
log = logging.getLogger(__name__)

_SHORTEST, _LONGEST_SIGNAL, _LONGEST_SIDE, _MOST_VALUES = 3, 20_000, 512, 50_000_000


@dataclass(frozen=True)
class Request:
    file: Path
    most: int
    seed: int
    fs: float | None
    lead: str | None
    beats: str | None
    model: str | None
    label_files: dict[str, Path | None]
    threshold: float | None
    lag: int | None

    def refuse(self, kind: str, *options: str) -> None:
        """An option that would do nothing shows that the file is not what the user takes it for."""
        for option in options:
            if (vars(self) | self.label_files)[option] is not None:
                raise EcgflowError(f"--{option} does not apply: {self.file} holds {kind}.")


def explore(request: Request, distance: str, out: Path, annotate: Annotate) -> str:
    """Write the page, and return a line that says so. `annotate` labels a recording's beats."""
    if not FEWEST_EXAMPLES <= request.most <= MOST_EXAMPLES:
        raise EcgflowError(f"--most must be from {FEWEST_EXAMPLES} to {MOST_EXAMPLES:,}.")
    layout = Layout.model_validate({"distance": distance, "seed": request.seed})
    file = request.file
    name = file.stem if file.is_file() else file.name
    page = out if out.suffix.lower() in (".html", ".htm") else out / f"{name}.explorer.html"

    if file.suffix.lower() not in SUFFIXES:
        topology, listing = _from_recording(request, name, file, annotate)
    else:
        values, labels = read_arrays(file)
        if values.ndim == 1 or (values.ndim == 2 and values.shape[1] <= 2):
            topology, listing = _from_recording(request, name, values, annotate)
        else:
            topology, listing = _from_array(request, name, values, labels)
    outputs = Outputs(page, input_digest(file))
    outputs.check([page.name])
    for note in listing.notes:
        log.info(note)
    mapped = embed(topology, layout)
    try:
        outputs.write({page.name: render_page(mapped, listing)})
    except OSError as error:
        raise EcgflowError(f"Cannot write {page}: {error.strerror}.") from error
    return f"{file}: {len(listing.names):,} {listing.noun}s; see {page}"


def _from_recording(
    request: Request, name: str, source: Path | np.ndarray, annotate: Annotate
) -> tuple[ExampleTopology, Listing]:
    request.refuse("a recording", "labels", "predicted", "threshold")
    # These load wfdb and numba, which an array does without.
    from ecgflow.data.annotations import AAMI, read_labels
    from ecgflow.data.recording import RecordError
    from ecgflow.signal import rhythm, windows

    features = Features()
    _check_lag(request.lag, features.window_samples)
    if isinstance(source, np.ndarray) and request.fs is None:
        raise EcgflowError(f"{request.file} holds one recording, so give its rate with --fs.")
    try:
        found = annotate(source)
    except RecordError as error:
        raise EcgflowError(f"{request.file}: {error}") from error
    beats, signal = found.beats, found.labelled.signal
    if len(beats) < FEWEST_EXAMPLES:
        raise EcgflowError(" ".join([f"{request.file} has too few beats for a map.", *found.notes]))
    facets = {"predicted_class": beats["label"].to_numpy(str)}
    if request.beats:
        symbols = read_labels(found.recording, request.beats).beat_symbols
        facets = {"true_class": np.array([AAMI[symbol] for symbol in symbols])} | facets
    chosen, notes = _draw(request, len(beats), facets)

    times = found.labelled.samples / found.recording.fs
    edges = windows.beat_edges(rhythm.rr_intervals(times), features.window_beats)[chosen]
    offsets = windows.window_offsets(edges, features.window_samples) * signal.rate
    lead = np.ascontiguousarray(signal.samples[:, 0])
    waveforms = windows.sample_around(lead, times[chosen] * signal.rate, offsets)
    details = beats[["sample", "time_s", "confidence"]].iloc[chosen].astype({"confidence": float})
    shown = f"The lead drawn is {found.recording.lead_names[0]}."
    return ExampleTopology.of_signals(waveforms, request.lag, edges), Listing(
        title=f"{len(chosen):,} beats of {name}",
        noun="beat",
        names=[beat_name(name, time) for time in times[chosen]],
        facets={facet: values[chosen] for facet, values in facets.items()},
        details=dict(details.round(4).items()),
        warning="The model was trained on simulated data" if found.facts.simulated_model else "",
        notes=[*found.notes, *notes, f"{shown} Predicted classes are model-labelled."],
    )


def _from_array(
    request: Request, name: str, values: np.ndarray, labels: dict[str, np.ndarray]
) -> tuple[ExampleTopology, Listing]:
    count = len(values)
    values = values.reshape(count, *(side for side in values.shape[1:] if side > 1))
    is_coloured = values.ndim == 4 and values.shape[-1] == 3
    noun, sides = "signal" if values.ndim == 2 else "image", values.shape[1:3]
    longest = _LONGEST_SIGNAL if noun == "signal" else _LONGEST_SIDE
    if not (values.ndim in (2, 3) or is_coloured) or not all(
        _SHORTEST <= side <= longest for side in sides
    ):
        raise EcgflowError(
            f"{request.file} has the shape {values.shape}. Signals are (n, length), from "
            f"{_SHORTEST} to {_LONGEST_SIGNAL:,} long; images are (n, rows, columns), or with a "
            f"last axis of 3 colours, from {_SHORTEST} to {_LONGEST_SIDE} a side."
        )
    misplaced = "threshold" if noun == "signal" else "lag"
    request.refuse(f"{noun}s", "fs", "lead", "beats", "model", misplaced)
    if min(count, request.most) > (fitting := _MOST_VALUES // np.prod(sides)):
        raise EcgflowError(f"A page holds {fitting:,} {noun}s of this size: pass --most {fitting}.")

    labels |= {key: read_label_file(f, count) for key, f in request.label_files.items() if f}
    titles = {"labels": "true_class" if "predicted" in labels else "label"}
    facets = {
        titles.get(key, "predicted_class"): as_labels(labels[key], count, key)
        for key in sorted(labels)
    }
    chosen, notes = _draw(request, count, facets)
    examples = values[chosen].astype(np.float64)
    if not (finite := np.isfinite(examples).reshape(len(chosen), -1).all(axis=1)).all():
        raise EcgflowError(f"{noun} {chosen[finite.argmin()]} holds NaN or infinity; leave it out.")
    if noun == "signal":
        _check_lag(request.lag, sides[0])
        topology = ExampleTopology.of_signals(examples, request.lag)
        notes.append("Each signal is scaled to run from 0 to 1.")
    else:
        ink, rule = find_ink(examples.mean(-1) if is_coloured else examples, request.threshold)
        topology = ExampleTopology.of_images(ink)
        notes.append(f"Ink is {rule}; --threshold moves that.")
    facets = {facet: texts[chosen] for facet, texts in facets.items()}
    lettered = (f for f, texts in facets.items() if np.strings.str_len(texts).max() == 1)
    return topology, Listing(
        title=f"{len(chosen):,} {noun}s of {name}",
        noun=noun,
        names=[f"{noun.title()} {number}" for number in chosen],
        facets=facets,
        details={"row": chosen},
        glyphs=next(lettered, None) if noun == "image" else None,
        notes=notes,
    )


def _draw(
    request: Request, count: int, facets: dict[str, np.ndarray]
) -> tuple[np.ndarray, list[str]]:
    """The examples to show, and a note if they are not all."""
    chosen = even_sample(next(iter(facets.values()), np.zeros(count)), request.most, request.seed)
    how = "as evenly from the classes as their sizes allow" if facets else "at random"
    return chosen, [f"{len(chosen):,} of {count:,} are drawn, {how}."] * (len(chosen) < count)


def _check_lag(lag: int | None, length: int) -> None:
    if lag and lag > length - 2:
        raise EcgflowError(f"--lag can be at most {length - 2} for signals of {length} samples.")
