"""Choose which of a file's signals to read."""

from ecgflow.data.formats import names
from ecgflow.data.recording import Channel, RecordError, rate_is_supported


def named(channels: list[Channel], wishes: list[str]) -> Channel | None:
    """The channel that has the earliest of these names, in any letter case."""
    for wish in map(names.words, wishes):
        for channel in channels:
            if wish and wish in (names.words(channel.name), names.words(channel.label)):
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
    if not channels:
        raise RecordError("it holds no signal; export the ECG's samples")
    if lead is None:
        return best_leads(channels)
    # `II` also finds `ECG Lead II`, if only one signal fits.
    key = names.lead_key(lead)
    alike = [channel for channel in channels if key and names.lead_key(channel.name) == key]
    match = named(channels, [lead, names.split_unit(lead)[0]])
    if match is None and len(alike) != 1:
        raise RecordError(f"it has no lead {lead}; give --lead one of: {_listed(channels)}")
    return [match or alike[0]], []


def best_leads(channels: list[Channel]) -> tuple[list[Channel], list[str]]:
    """The best lead and, if there clearly is one, a second. Column order breaks only ties."""
    leads = sorted((c for c in channels if names.lead_rank(c.name) is not None), key=_merit)
    if leads:
        first = leads[0]
        seconds = [
            channel
            for channel in leads[1:]
            if channel.fs == first.fs
            and bool(channel.to_millivolts) == bool(first.to_millivolts)
            and names.is_processed(channel.name) == names.is_processed(first.name)
        ]
        # V1 is at right angles to lead II, so it adds the most.
        seconds.sort(key=lambda channel: names.lead_key(channel.name) != "v1")
        return [first, *seconds[:1]], []
    possible = sorted((c for c in channels if not names.is_not_ecg(c.name)), key=_merit)
    if not possible:
        raise RecordError(
            f"none of its signals is an ECG by name ({_listed(channels)}); "
            "if one is, name it with --lead"
        )
    note = f"No signal has the name of an ECG lead, so {possible[0].name} is used"
    if len(possible) > 1:
        note += f"; --lead chooses another ({_listed(possible[1:])})"
    return possible[:1], [f"{note}."]


def _merit(channel: Channel) -> tuple[object, ...]:
    rank = names.lead_rank(channel.name)
    return (
        channel.fs is not None and not rate_is_supported(channel.fs),
        rank or 0,
        rank is None and not channel.to_millivolts,
        rank is None and not names.is_generic(channel.name),
        names.is_processed(channel.name),
        [word.zfill(4) if word.isdigit() else word for word in names.words(channel.name)],
    )


def _listed(channels: list[Channel]) -> str:
    return ", ".join(channel.name for channel in channels)
