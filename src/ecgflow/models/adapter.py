"""What fine-tuning adds to a beat network: corrections that act only near reviewed beats.

It is a kernel machine on the network's log probabilities. The kernel is zero beyond a radius, so a
beat that is unlike every stored example keeps the network's probabilities exactly.
"""

import numpy as np
import torch
from scipy.ndimage import median_filter
from torch import Tensor, nn

from ecgflow.signal.segments import CENTRE, LEADS

CLASSES = 5
_FLOOR = 1e-3
"""Added to each probability, so that even a class that a rule has excluded can be learned."""
_SEEN, _BEFORE_QRS = slice(CENTRE - 40, CENTRE + 48), slice(CENTRE - 18, CENTRE - 8)
_POINTS = LEADS * (_SEEN.stop - _SEEN.start) // 2
TRAITS = CLASSES + 3 + 2 * _POINTS
_VERDICT, _FORM, _USUAL = slice(CLASSES), slice(CLASSES, -_POINTS), slice(-_POINTS, None)
# Each is scaled so that a difference of 1 is the kernel's radius. Saved adapters depend on these.
_LOG_SCALE, _TIMING_SCALE, _WAVE_SCALE, _USUAL_SCALE = 0.06, 0.8, 0.08, 0.26
_USUAL_BEATS, _USUAL_STEP, _USUAL_STRIDE = 512, 64, 5
_CONDUCTED = (0, 1, 4)
_VIEWS, _BEATS_AT_ONCE = 24, 1024


def beat_traits(
    segments: np.ndarray, intervals: np.ndarray, probabilities: np.ndarray
) -> np.ndarray:
    """Beats by `TRAITS`: the network's verdict, timing, shape, and the usual shape around then.

    Args:
        segments: From `beat_segments`, with one lead or two.
        intervals: Seconds before and after each beat.
        probabilities: The network's own.
    """
    # One lead counts twice, so that distances mean the same as with two.
    seen = np.broadcast_to(segments, (len(segments), LEADS, segments.shape[-1]))
    level = seen[..., _BEFORE_QRS].mean(-1, np.float32, keepdims=True)
    pairs = seen[..., _SEEN].reshape(len(seen), LEADS, -1, 2)
    waves = (pairs.mean(-1, np.float32) - level).reshape(len(seen), -1)
    logs = np.log(intervals)
    local = median_filter(logs[:, 0], 9)[:, None]
    # Compressed, so that a P wave counts beside a QRS.
    parts = [
        _LOG_SCALE * np.log(probabilities + _FLOOR),
        _TIMING_SCALE * np.hstack([logs - local, local / 2]),
        _WAVE_SCALE * np.arcsinh(2 * waves),
        _USUAL_SCALE * np.arcsinh(10 * _usual(waves, probabilities)),
    ]
    return np.hstack(parts, dtype=np.float32)


def _usual(waves: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """The median conducted beat of the minutes around each, which tells one heart from another."""
    is_conducted = np.isin(probabilities.argmax(1), _CONDUCTED)
    some = np.flatnonzero(is_conducted | ~is_conducted.any())[::_USUAL_STRIDE]
    middles = np.searchsorted(some, np.arange(0, len(waves), _USUAL_STEP) + _USUAL_STEP // 2)
    half = _USUAL_BEATS // _USUAL_STRIDE // 2
    medians = [np.median(waves[some[max(0, at - half) : at + half]], 0) for at in middles]
    return np.repeat(medians, _USUAL_STEP, 0)[: len(waves)]


def network_logits(traits: Tensor) -> Tensor:
    return traits[:, _VERDICT] / _LOG_SCALE


def outline_heart(traits: Tensor) -> Tensor:
    """`_VIEWS` usual beats of one recording, each as far as can be from those before it."""
    usual = traits[:, _USUAL].unique_consecutive(dim=0)
    views = usual.median(0, keepdim=True).values
    for _ in range(_VIEWS - 1):
        views = torch.cat([views, usual[torch.cdist(usual, views).amin(1).argmax(), None]])
    return views


class Adapter(nn.Module):
    """Reviewed beats, and what each adds to the logits of beats like it, in hearts like its own."""

    examples: Tensor
    """Their traits."""
    corrections: Tensor
    owner: Tensor
    """Each example's row of `hearts`."""
    hearts: Tensor
    """For each recording, its `outline_heart`."""
    reach: Tensor
    """For each recording, the difference in form, or from its outline, that ends a likeness."""

    def __init__(self, examples: int = 0, hearts: int = 0) -> None:
        super().__init__()
        self.register_buffer("examples", torch.zeros(examples, TRAITS))
        self.register_buffer("corrections", torch.zeros(examples, CLASSES))
        self.register_buffer("owner", torch.zeros(examples, dtype=torch.int64))
        self.register_buffer("hearts", torch.zeros(hearts, _VIEWS, _POINTS))
        self.register_buffer("reach", torch.zeros(hearts))

    @property
    def size(self) -> dict[str, int]:
        return {"examples": len(self.examples), "hearts": len(self.hearts)}

    def joined(self, other: "Adapter") -> "Adapter":
        """One that adds the corrections of both."""
        both = Adapter()
        for name, own in self.named_buffers():
            setattr(both, name, torch.cat([own, other.get_buffer(name)]))
        both.owner[len(self.owner) :] += len(self.hearts)
        return both

    def likeness(self, traits: Tensor) -> Tensor:
        """Beats by examples, from 1 for the same beat down to 0."""
        if not len(traits):
            return torch.zeros(0, len(self.examples))
        verdict, form = (torch.cdist(traits[:, p], self.examples[:, p]) for p in (_VERDICT, _FORM))
        beat = verdict.hypot_(form.div_(self.reach[self.owner]))
        usual, rows = traits[:, _USUAL].unique_consecutive(dim=0, return_inverse=True)
        heart = torch.cdist(usual, self.hearts.flatten(0, 1)).view(len(usual), -1, _VIEWS).amin(2)
        is_like = (1 - (heart / self.reach) ** 4).relu_()
        return beat.neg_().add_(1).relu_().square_().mul_(is_like[:, self.owner][rows])

    def forward(self, traits: Tensor) -> Tensor:
        """What to add to each beat's logits."""
        if not len(self.examples):
            return torch.zeros(len(traits), CLASSES)
        parts = traits.split(_BEATS_AT_ONCE)
        return torch.cat([self.likeness(part) @ self.corrections for part in parts])

    def logits(self, traits: Tensor) -> Tensor:
        logits: Tensor = network_logits(traits) + self(traits)
        return logits

    def correct(self, traits: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        """The network's `probabilities` of the beats with these traits, as fine-tuned."""
        added = self(torch.from_numpy(traits))
        floored = (network_logits(torch.from_numpy(traits)) + added).softmax(1).numpy()
        new = (floored * (1 + CLASSES * _FLOOR) - _FLOOR).clip(min=0)
        return np.where(added.any(1, True), new / new.sum(1, keepdims=True), probabilities)
