"""Read the rate, unit and lead from the lines above a table. Nothing else leaves them."""

import re
import unicodedata

from ecgflow.data.formats import names
from ecgflow.data.formats.values import to_hertz, to_number
from ecgflow.data.recording import rate_is_supported

_AMOUNT = r"(\d+(?:[.,]\d+)?)"
_RATE_KEY = r"sampl\w*[ _-]?(?:rate|freq\w*)|\bfs\b|\bsrate|messrate|abtast\w+|chantillonnage"
_RATE_KEY += r"|muestreo|campionamento|amostragem|^\W*(?:rate|frequency)\b"
_HERTZ = r"hz|hertz|herc|sps|гц|герц|赫|ヘルツ|헤르츠"
_OTHER_FREQUENCY = r"filt|pass|notch|band|mains|cut|\b[hl]pf?\b|\bacc|resp|ppg"


def stated_rates(preamble: list[str]) -> list[float]:
    """Rates under a known key or, since phones translate the keys, any amount in hertz."""
    keyed, in_hertz = set(), set()
    for line in preamble:
        line = unicodedata.normalize("NFKC", line).casefold()
        if match := re.search(rf"(?:{_RATE_KEY})([^\d]{{0,16}}){_AMOUNT}\s*(khz)?", line):
            if not re.search(_OTHER_FREQUENCY, line[: match.end()]):
                in_khz = match[3] or "khz" in match[1]
                keyed.add(1000 * to_number(match[2]) if in_khz else to_hertz(match[2]))
        elif match := re.search(
            rf"(?:^\W*|sampl\w*\W)(?:interval|period)\W+{_AMOUNT} ?(\w+)", line
        ):
            seconds = to_number(match[1]) * (names.unit_to_seconds(match[2]) or 0)
            keyed |= {1 / seconds} if seconds else set()
        elif not re.search(_OTHER_FREQUENCY, line):
            in_hertz |= set(map(to_hertz, re.findall(rf"{_AMOUNT}\W?(?:{_HERTZ})", line)))
    return sorted(keyed or set(filter(rate_is_supported, in_hertz)) or in_hertz)


def stated_unit(preamble: list[str]) -> float | None:
    """From a line such as `Unit,µV`. A line with a number gives a gain or a range instead."""
    scales = {
        names.split_unit(re.sub(r"""[:;="\t|]""", " ", line).strip(", "))[1]
        for line in preamble
        if not re.search(r"\d", line)
        and re.search(r"[^\W\d][v\u0432]\b|volt|unit|einheit", line, re.I)
    } - {None}
    return scales.pop() if len(scales) == 1 else None


def stated_lead(preamble: list[str]) -> str | None:
    """From a line such as `Lead,Lead I`."""
    for line in preamble:
        pattern = rf"\W*(?:{names.LEAD})\W+(?:(?:{names.LEAD})\W+)?(I{{1,3}}|MLII|aV[RLF]|V\d)\W*"
        if match := re.fullmatch(pattern, line, re.I):
            return match[1]
    return None
