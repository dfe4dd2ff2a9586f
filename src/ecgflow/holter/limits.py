"""What a reader should know beside each figure. The packaged model's card has the measurements."""

_ANY_MODEL = {
    "rate": "One missed or false beat can set the least or the greatest rate.",
    "pauses": "A pause may be a missed beat, and asystole may be taken for an unreadable stretch.",
    "HRV": "An early beat that is called N, or a missed one, inflates RMSSD, pNN50 and HF most. "
    "SDNN grows with a recording's length, so compare only like with like.",
}
_PACKAGED = {
    "V": "Early beats with a wide QRS are mixed up with S, and fusion beats are often called V. "
    "Part of a long run may be called N.",
    "S": "Far less reliable than V. Many calls are false in sinus arrhythmia, block or flutter, "
    "and beats that are hardly early are missed.",
    "AF": "Many early beats may be called AF, and AF of under ten beats or so is missed.",
    "AFL": "Atrial flutter is often missed, and a fast, steady rhythm may be called flutter.",
    "VFL": "Much ventricular flutter and fibrillation is missed, and artefact may be taken for it.",
    "model": "The model is not validated on watches, straps, patches, children or paced Holters.",
}
_UNTESTED = "This is not the packaged model. Score it on labelled recordings: ecgflow evaluate."
_TIMING = "Timing alone cannot tell S from V for sure, and was not validated for early beats."


def limits(is_packaged: bool, timing_only: bool) -> dict[str, str]:
    """By the figure that each touches."""
    own = _PACKAGED if is_packaged else dict.fromkeys(("V", "S", "AF"), _UNTESTED)
    return own | _ANY_MODEL | ({"timing": _TIMING} if timing_only else {})
