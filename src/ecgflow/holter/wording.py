"""Times, shares and names, as pages and messages write them."""


def clock(seconds: float) -> str:
    minutes, second = divmod(int(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02d}:{second:02d}"


def duration(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 60 else clock(round(seconds))


def percent(value: float) -> str:
    """What is there is never shown as none."""
    return "<0.1%" if 0 < value < 0.1 else f"{value:.1f}%"


def encodable(name: str) -> str:
    """A file's name may hold bytes that are no text."""
    return name.encode(errors="replace").decode()
