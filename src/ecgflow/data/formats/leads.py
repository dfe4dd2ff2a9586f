"""Choose which of a file's signals to read, by their names."""

from collections import Counter
from dataclasses import replace

from ecgflow.data.formats import names
from ecgflow.data.recording import Channel, RecordError, rate_is_supported


def with_shown_names(channels: list[Channel], noun: str) -> list[Channel]:
    """Each under its standard name or else its number, since a file's names may be personal."""
    standard = [names.standard_name(channel.name) for channel in channels]
    counts = Counter(standard)
    return [
        replace(
            c, name=name if name and counts[name] == 1 else f"{noun} {c.index + 1}", label=c.name
        )
        for c, name in zip(channels, standard, strict=True)
    ]


def named(channels: list[Channel], wishes: list[str]) -> Channel | None:
    """The channel that has the earliest of these names, in any letter case."""
    known = [(c.label, c) for c in channels] + [(c.name, c) for c in channels]
    for wish in map(names.words, wishes):
        for name, channel in known:
            if wish and wish == names.words(name):
                return channel
    return None


def configured_leads(
    channels: list[Channel], slots: list[list[str]]
) -> tuple[list[Channel], list[str]]:
    """One voltage signal for each list of preferred names, and notes on any stand-in."""
    free = [channel for channel in channels if channel.to_millivolts]
    if len(free) < len(slots):
        raise RecordError(f"it has {len(free)} voltage signals, and the config needs {len(slots)}")
    chosen, notes = {}, []
    for slot, wishes in enumerate(slots):
        if match := named(free, wishes):
            chosen[slot] = match
            free.remove(match)
    for slot, wishes in enumerate(slots):
        if slot not in chosen:
            chosen[slot] = free.pop(0)
            notes.append(f"has no lead {' or '.join(wishes)}; {chosen[slot].name} is used")
    return [chosen[slot] for slot in range(len(slots))], notes


def choose_leads(channels: list[Channel], lead: str | None) -> tuple[list[Channel], list[str]]:
    """The best one or two leads, or `lead` alone, and notes on the choice."""
    if lead is None:
        return best_leads(channels)
    # `II` also finds `ECG Lead II`, if only one signal fits.
    key, number = names.lead_key(lead), lead.removeprefix("column ").removeprefix("signal ")
    alike = [channel for channel in channels if key and names.lead_key(_title(channel)) == key]
    alike = alike or [channel for channel in channels if str(channel.index + 1) == number]
    match = named(channels, [lead, names.split_unit(lead)[0]])
    if match is None and len(alike) != 1:
        raise RecordError(f"it has no such lead; give --lead one of: {_listed(channels)}")
    return [match or alike[0]], []


def best_leads(channels: list[Channel]) -> tuple[list[Channel], list[str]]:
    """The best lead and, if there clearly is one, a second. Column order breaks only ties."""
    if not channels:
        raise RecordError("it holds no signal; export the ECG's samples")
    leads = sorted((c for c in channels if names.lead_rank(_title(c)) is not None), key=_merit)
    if leads:
        first = leads[0]
        seconds = [
            channel
            for channel in leads[1:]
            if channel.fs == first.fs
            and bool(channel.to_millivolts) == bool(first.to_millivolts)
            and names.is_processed(_title(channel)) == names.is_processed(_title(first))
        ]
        # V1 is at right angles to lead II, so it adds the most.
        seconds.sort(key=lambda channel: names.lead_key(_title(channel)) != "v1")
        return [first, *seconds[:1]], []
    possible = sorted((c for c in channels if not names.is_not_ecg(_title(c))), key=_merit)
    if not possible:
        raise RecordError(
            f"none of its signals is an ECG by name ({_listed(channels)}); "
            "if one is, name it with --lead"
        )
    note = f"No signal has the name of an ECG lead, so {possible[0].name} is used"
    if len(possible) > 1:
        note += f"; --lead chooses another ({_listed(possible[1:])})"
    return possible[:1], [f"{note}."]


def possible_leads(channels: list[Channel]) -> list[Channel]:
    """Those whose names and rates allow an ECG."""
    usable = (c for c in channels if c.fs is None or rate_is_supported(c.fs))
    return [channel for channel in usable if not names.is_not_ecg(_title(channel))]


def _title(channel: Channel) -> str:
    return channel.label or channel.name


def _merit(channel: Channel) -> tuple[object, ...]:
    rank = names.lead_rank(_title(channel))
    return (
        channel.fs is not None and not rate_is_supported(channel.fs),
        rank or 0,
        rank is None and not channel.to_millivolts,
        rank is None and not names.is_generic(_title(channel)),
        names.is_processed(_title(channel)),
        [word.zfill(4) if word.isdigit() else word for word in names.words(_title(channel))],
    )


def _listed(channels: list[Channel]) -> str:
    more = f" and {len(channels) - 16:,} more" if len(channels) > 16 else ""
    return ", ".join(channel.name for channel in channels[:16]) + more
