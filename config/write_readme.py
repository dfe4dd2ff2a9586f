"""Rewrite the tables in README.md from the typed config: python config/write_readme.py"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import get_args, get_origin

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from ecgflow.config.root import Config
from ecgflow.config.schema import Data, Source

README = Path(__file__).with_name("README.md")
MARK = "<!-- write_readme.py writes all that follows. -->\n"


def sections(model: type[BaseModel], path: str = "") -> Iterator[tuple[str, type[BaseModel]]]:
    """Every section under `model`, with its place in the config."""
    yield path, model
    for name, field in model.model_fields.items():
        inside = ".NAME" if get_origin(field.annotation) is dict else ""
        kinds = [field.annotation]
        for kind in kinds:
            kinds += get_args(kind)
            if isinstance(kind, type) and issubclass(kind, BaseModel):
                yield from sections(kind, f"{path}.{name}{inside}".lstrip("."))
    if model is Data:
        yield "data.catalog.NAME", Source


def description(section: type[BaseModel], name: str) -> str:
    """An option that only changes its default keeps its base's words."""
    return section.model_fields[name].description or description(section.__base__, name)


def tables() -> str:
    lines = []
    places: dict[type[BaseModel], list[str]] = {}
    for path, section in sections(Config):
        places.setdefault(section, []).append(f"`{path}`" if path else "Top level")
    for section, paths in places.items():
        title = ", ".join(paths)
        lines += ["", f"## {title}", "", "| Option | Default | Meaning |", "|---|---|---|"]
        choices = section.model_json_schema()["properties"]
        for name, field in section.model_fields.items():
            default = ""
            if not field.is_required() and not isinstance(field.default, BaseModel):
                default = f"`{json.dumps(to_jsonable_python(field.default))}`"
            meaning = " ".join(description(section, name).split())
            if allowed := choices[name].get("enum"):
                meaning += f" One of {', '.join(f'`{value}`' for value in allowed)}."
            lines.append(f"| `{name}` | {default} | {meaning} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    README.write_text(README.read_text("utf-8").partition(MARK)[0] + MARK + tables(), "utf-8")
