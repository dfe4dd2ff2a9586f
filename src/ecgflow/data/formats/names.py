"""What a signal's name says: which lead it is, that it is no ECG, and its unit."""

import re
import unicodedata

_MILLIVOLTS = {"v": 1e3, "mv": 1.0, "uv": 1e-3, "\N{GREEK SMALL LETTER MU}v": 1e-3, "nv": 1e-6}
_MILLIVOLTS |= {"volt": 1e3, "millivolt": 1.0, "microvolt": 1e-3, "mikrovolt": 1e-3}
_MILLIVOLTS |= {"мв": 1.0, "мкв": 1e-3}
_SECONDS = {"s": 1.0, "sec": 1.0, "second": 1.0, "sekunden": 1.0, "min": 60.0, "minute": 60.0}
_SECONDS |= {"ms": 1e-3, "msec": 1e-3, "milli": 1e-3, "millisecond": 1e-3}
_SECONDS |= {"us": 1e-6, "\N{GREEK SMALL LETTER MU}s": 1e-6, "usec": 1e-6, "micro": 1e-6}
_SECONDS |= {"microsecond": 1e-6, "ns": 1e-9, "nano": 1e-9, "nanosecond": 1e-9}
_SECONDS |= {"h": 3600.0, "hrs": 3600.0, "hour": 3600.0, "stunden": 3600.0, "day": 86_400.0}

# Best first. The leads with the tallest P and R waves come before the others.
_LEAD_ORDER = (
    *("mlii", "ml2", "ii", "d2", "dii", "ecg", "i", "mli", "d1", "di", "v5", "cm5", "cc5", "ml5"),
    *("v4", "v6", "avf", "iii", "mliii", "d3", "diii", "v3", "v2", "v1", "mcl1", "avr", "avl"),
)
_OTHER_LEADS = r"v[xyz]?|(v|mv|mcl|cm|cc|cs|ml)\d"
_ECG = r"ecg|ekg|electrocardiogram|elektrokardiogramm|экг|心电图?|心電図"
LEAD = r"leads?|ableitung|d[eé]rivation|derivaci[oó]n|derivazione|afleiding"
_GENERIC = r"ch|chan|channel|kanal|canal|sig|signal|values?|wert|voltage|amplitude|data|adc|raw"
_PROCESSED = r"filt|filtered|clean|cleaned|smoothed|processed"
_TIME = r"time|times|timestamps?|datetime|t|ts|elapsed|clock|date|zeit|uhrzeit|zeitstempel|temps"
_TIME += r"|tiempo|tempo|tijd|czas|tid|время|时间|時間"
_INDEX = r"index|idx|n|no|nr|num|number|row|seq|sequence|counter|frame|packet|unnamed|id"
_INDEX += r"|age|patient|subject|\w*birth\w*|dob"
_NOT_ECG = (
    r"resp\w*|breath\w*|edr|thor\w*|abd\w*|\w*flow|nasal|snor\w*|pleth\w*|ppg|puls\w*|spo|sao|"
    r"acc|accel\w*|acc[xyz]|gyr\w*|mag|motion|activity|steps|position|hr|hrv|bpm|rate|heartrate|"
    r"rr|rri|ibi|mark\w*|events?|trig\w*|annot\w*|labels?|class|peaks?|beats?|status|quality|off|"
    r"flags?|batt\w*|temp|temperature|eeg|emg|eog|eda|gsr|abp|art|bp|cvp|pap|pressure|mmhg|co|"
    r"rsp"
)


def words(name: str) -> list[str]:
    """`ecgLead_2 (mV)` gives ecg, lead, 2 and mv."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", unicodedata.normalize("NFKC", name))
    # A misread letter stays in its word, or a broken µV would be read as V. In Windows-1252, the
    # first byte of a Shift JIS letter is a control code or a mark, and the second may be T or V.
    return re.findall(r"(?:[^\W\d_]|[\ufffd?\x80-\x9f\u201a†‡‰\u2039])+|\d+", spaced.casefold())


def _has(pattern: str, name: str) -> bool:
    return any(re.fullmatch(pattern, word) for word in words(name))


def _look_up(units: dict[str, float], word: str) -> float | None:
    return units.get(word) or units.get(word.removesuffix("s"))


def unit_to_millivolts(unit: str) -> float | None:
    return _look_up(_MILLIVOLTS, "".join(words(unit)))


def split_unit(title: str) -> tuple[str, float | None]:
    """`II (mV)` gives `II` and 1. Only a last word can be a unit, so V1 is not in volts."""
    title = unicodedata.normalize("NFKC", title)
    match = re.fullmatch(r"(.*?)\s*[(\[]([^(\[]*)[)\]]\s*", title) or re.fullmatch(
        r"(.*?)(?:^|[\s_/,]+)(?:in )?([^\W\d_]+)\s*", title
    )
    scale = unit_to_millivolts(match[2].removeprefix("in ").replace(" ", "")) if match else None
    if not match or not scale or (match[2] in "Vv" and re.fullmatch(LEAD, match[1].casefold())):
        return title, None
    return match[1] or title, scale


def unit_to_seconds(name: str) -> float | None:
    return next(filter(None, (_look_up(_SECONDS, word) for word in reversed(words(name)))), None)


def is_time(name: str) -> bool:
    only_a_unit = len(words(name)) == 1 and unit_to_seconds(name) is not None
    pattern = "time|timestamps?" if _has(_ECG, name) else _TIME
    return only_a_unit or (_has(pattern, name) and not _has("rr|rri", name))


def is_not_ecg(name: str) -> bool:
    return _has(_NOT_ECG, name) or is_time(name) or (_has(_INDEX, name) and not _has(_ECG, name))


def is_generic(name: str) -> bool:
    return _has(_GENERIC, name)


def is_processed(name: str) -> bool:
    return _has(_PROCESSED, name)


def lead_key(name: str) -> str:
    """`ECG Lead II` gives `ii`."""
    filler = f"{_ECG}|{LEAD}|{_PROCESSED}|raw"
    return "".join(word for word in words(name) if not re.fullmatch(filler, word))


def lead_rank(name: str) -> int | None:
    """Lower is better; None if the name is not that of an ECG lead."""
    if is_not_ecg(name):
        return None
    key = lead_key(name)
    if key in _LEAD_ORDER:
        return _LEAD_ORDER.index(key)
    if _has(_ECG, name):
        return _LEAD_ORDER.index("ecg")
    if _has(LEAD, name) or re.fullmatch(_OTHER_LEADS, key):
        return len(_LEAD_ORDER)
    return None


def is_known(name: str) -> bool:
    return lead_rank(name) is not None or is_not_ecg(name) or _has(f"{_GENERIC}|samples?", name)


def standard_name(name: str) -> str | None:
    """`ECG Lead II` gives `II`, and `ECG of Jane Doe` gives `ECG`: never the name's own text."""
    key = lead_key(name)
    if lead_rank(name) is None:
        return None
    if key in _LEAD_ORDER or re.fullmatch(_OTHER_LEADS, key):
        return key.upper().replace("AV", "aV")
    return f"ECG{key if re.fullmatch('[0-9]', key) else ''}" if _has(_ECG, name) else None
