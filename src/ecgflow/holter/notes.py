"""Warnings for whoever reads a recording's labels."""

from ecgflow.holter.stored import Facts
from ecgflow.holter.timeline import Timeline

_FEW_BEATS = 10


def notes(facts: Facts, timeline: Timeline) -> list[str]:
    notes, count = list(facts.reader_notes), len(timeline.samples)
    readable = timeline.readable_seconds
    if facts.simulated_model:
        notes.append("The model was trained on simulated data: its labels support no claim.")
    if rate := facts.racing_rate:
        notes.append(
            f"The signal repeats about {round(rate, -1):.0f} times a minute, too fast for a "
            "human heart. If those are beats, most are missed and no rate or label holds; "
            "check the sampling rate."
        )
    if not facts.is_ecg:
        return [*notes, "This signal is no ECG, or too noisy to be recognised as one."]
    if not facts.channels:
        notes.append(
            "These labels come from timing alone, which cannot tell S from V for sure. "
            "A pause may be a beat that the device missed. Confirm any finding on an ECG."
        )
    if not facts.names_rhythms:
        notes.append(
            "Atrial fibrillation and flutter were not assessed, since this model does not "
            "name them: the rhythm N does not rule them out."
        )
    if len(timeline.unreadable):
        why = "(flat, missing or noisy); beats there are missed, or labelled Q"
        notes.append(
            f"{timeline.seconds - readable:,.2f} s of {timeline.seconds:,.1f} s are unreadable "
            f"{why if facts.channels else '(gaps, or intervals that no heart makes)'}."
        )
    if count < _FEW_BEATS:
        notes.append(
            f"The {readable:.1f} s of readable signal hold too few beats ({count}) "
            "to compare with each other, so any labels are uncertain."
        )
    return notes
