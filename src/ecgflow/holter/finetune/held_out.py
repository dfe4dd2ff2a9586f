"""Cross-validation: adapters that have not seen some people, or some of each recording's time."""

from collections.abc import Sequence

import torch

from ecgflow.config.beats import Reach
from ecgflow.holter.finetune.examples import FOLDS
from ecgflow.holter.finetune.fitting import Fitting
from ecgflow.learning.continual.examples import UNKNOWN, Examples, take
from ecgflow.models.adapter import Adapter

# The wider reach can harm other sources, so it must gain clearly.
_LEAST_SHARE_MENDED, _FEWEST_MENDED = 0.25, 10


def without_people(fitting: Fitting, beats: Examples, reach: str) -> list[Adapter]:
    """Person `n` is unknown to adapter `n % FOLDS`. Empty for a single person."""
    people = int(beats["person"].max()) + 1
    folds = range(min(FOLDS, people) if people > 1 else 0)
    return [fitting.fit(take(beats, beats["person"] % FOLDS != fold), reach) for fold in folds]


def without_time(fitting: Fitting, beats: Examples, reach: str) -> list[Adapter]:
    """To adapter `n`, each recording's part `n` is unreviewed."""
    labels = (beats["label"].where(beats["part"] != part, UNKNOWN) for part in range(FOLDS))
    return [fitting.fit(beats | {"label": own}, reach) for own in labels]


def choose_reach(fitting: Fitting, beats: Examples, asked: Reach) -> tuple[str, list[Adapter]]:
    """The reach, and its `without_people`. `auto` is `source` if that helps held-out people."""
    if asked != "auto":
        return asked, without_people(fitting, beats, asked)
    if not (narrow := without_people(fitting, beats, "people")):
        return "people", []
    wide = without_people(fitting, beats, "source")
    errors = _errors(narrow, beats)
    mended = errors - _errors(wide, beats)
    is_clear = mended.sum() >= max(_FEWEST_MENDED, _LEAST_SHARE_MENDED * float(errors.sum()))
    # One person's gain is no trait of a source.
    is_shared = (mended > 0).sum() > max(1, int((mended < 0).sum()))
    return ("source", wide) if is_clear and is_shared else ("people", narrow)


def _errors(adapters: Sequence[Adapter], beats: Examples) -> torch.Tensor:
    """For each person, of the adapter that did not know them."""
    wrong = torch.zeros_like(beats["weight"])
    for fold, adapter in enumerate(adapters):
        held = (beats["person"] % FOLDS == fold) & (beats["label"] != UNKNOWN)
        called = adapter.logits(beats["traits"][held]).argmax(1)
        wrong[held] = beats["weight"][held] * (called != beats["label"][held])
    return beats["person"].bincount(wrong)
