"""The topology explorer's page. This module is light enough to import while planning."""

from pathlib import Path

EMBEDDINGS = {"isomap": "Isomap", "mds": "MDS", "tsne": "t-SNE"}


def web_files() -> dict[str, str]:
    """The page's template, styles and scripts by name."""
    files = Path(__file__).with_name("web").glob("[!.]*")
    return {file.name: file.read_text("utf-8") for file in sorted(files)}
