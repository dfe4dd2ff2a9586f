"""Write a map as one page, with its data, styles and scripts inside."""

import zlib
from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ecgflow.explorer import EMBEDDINGS, in_order, web_files
from ecgflow.explorer.examples import TOP_LEVEL
from ecgflow.explorer.maps import ExampleMap
from ecgflow.report.templates import render
from ecgflow.topology.diagrams import cell_masses

FORMAT = 1
# They become one module, so a script may use what an earlier one declares.
_SCRIPTS = (
    *("data", "state", "draw", "comparison", "map", "navigation", "{kind}", "slots"),
    *("difference", "neighbours", "controls", "export", "guide", "main"),
)
_GREATEST_PIXEL = np.iinfo(np.uint16).max


@dataclass(frozen=True)
class Listing:
    """What the page says about its examples. All of it stays text."""

    title: str
    noun: str
    """What one example is called."""
    names: Sequence[str]
    facets: Mapping[str, Any]
    """Columns to colour and filter by. With `true_class` and `predicted_class` comes `error`."""
    details: Mapping[str, Any]
    """Further columns for the CSV."""
    glyphs: str | None = None
    """A facet whose values are drawn in place of the points."""
    warning: str = ""
    notes: Sequence[str] = ()


def beat_name(record: str, seconds: float) -> str:
    minutes, tenths = divmod(round(seconds * 10), 600)
    return f"{record} at {minutes}:{tenths / 10:04.1f}"


def render_page(mapped: ExampleMap, listing: Listing) -> bytes:
    facets = {name: np.asarray(values, str) for name, values in listing.facets.items()}
    choices = {name: in_order(values.tolist()) for name, values in facets.items()}
    if {"true_class", "predicted_class"} <= facets.keys():
        wrong = facets["true_class"] != facets["predicted_class"]
        facets["error"] = np.where(wrong, "misclassified", "correct")
        choices["error"] = ["correct", "misclassified"]
        # One list, so that a class has one colour.
        classes = in_order(choices["true_class"] + choices["predicted_class"])
        choices |= {"true_class": classes, "predicted_class": classes}
    layout, images = mapped.layout, mapped.images
    pixel_unit = (images.max() or 1.0) / _GREATEST_PIXEL
    arrays = mapped.topology.arrays | {
        "pixels": np.rint(images / pixel_unit).astype(np.uint16),
        "cellMasses": cell_masses(np.linspace(0, 1, TOP_LEVEL + 1), layout.cells, layout.deviation),
        "neighbours": mapped.neighbours.indices.astype(np.uint16),
        "neighbourDistances": mapped.neighbours.distances.astype(np.float32),
        **{name: places.astype(np.float32) for name, places in mapped.places.items()},
    }
    columns = {"name": listing.names, **facets, **listing.details}
    data = mapped.topology.about | {
        "format": FORMAT,
        "noun": listing.noun,
        "count": len(images),
        "columns": [[name, np.asarray(values).tolist()] for name, values in columns.items()],
        "facets": list(choices.items()),
        "glyphs": listing.glyphs,
        "embeddings": list(EMBEDDINGS.items()),
        "cells": layout.cells,
        "pixelUnit": pixel_unit,
        "topLevel": TOP_LEVEL,
        "arrays": {name: _packed(array) for name, array in arrays.items()},
    }
    web = web_files()
    page = render(
        __package__,
        "web/page.html",
        listing=listing,
        layout=layout,
        data=data,
        has_errors="error" in facets,
        style="\n".join(text for name, text in web.items() if name.endswith(".css")),
        script="\n".join(web[f"{name.format(kind=data['kind'])}.js"] for name in _SCRIPTS),
    )
    return page.encode(errors="replace")


def _packed(array: np.ndarray) -> dict[str, str]:
    content = array.astype(array.dtype.newbyteorder("<")).tobytes()
    return {"type": array.dtype.name, "content": b64encode(zlib.compress(content, 4)).decode()}
