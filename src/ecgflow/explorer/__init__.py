"""The topology explorer's page. This module is light enough to import while planning."""

import re
from collections.abc import Iterable
from pathlib import Path

EMBEDDINGS = {"isomap": "Isomap", "mds": "MDS", "tsne": "t-SNE"}
_BEAT_CLASSES = "NSVFQ"


def web_files() -> dict[str, str]:
    """The page's template, styles and scripts by name."""
    files = Path(__file__).with_name("web").glob("[!.]*")
    return {file.name: file.read_text("utf-8") for file in sorted(files)}


def in_order(labels: Iterable[str]) -> list[str]:
    """The distinct labels, numbers in them by size. Any beat classes stand for all five."""
    distinct = set(labels)
    if distinct <= set(_BEAT_CLASSES):
        return list(_BEAT_CLASSES)
    return sorted(distinct, key=lambda v: (re.sub(r"\d+", lambda n: n[0].zfill(20), v), v))
