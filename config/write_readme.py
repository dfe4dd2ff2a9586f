"""Rewrite the tables in README.md from the typed config: python config/write_readme.py"""

import json
from pathlib import Path

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from ecgflow.config import schema

README = Path(__file__).with_name("README.md")
MARK = "<!-- write_readme.py writes all that follows. -->\n"
SECTIONS = {
    "Top level": schema.Config,
    "`data`": schema.Data,
    "`data.simulation`": schema.Simulation,
    "Source: `data.catalog.NAME`": schema.Source,
    "`features`": schema.Features,
    "`beats`": schema.Beats,
    "`beats.experiments.NAME`": schema.Experiment,
    "`beats.networks.NAME`": schema.Network,
    "`beats.sequence_networks.NAME`": schema.SequenceNetwork,
    "`beats.sequence_networks.NAME.splicing`": schema.Splicing,
    "`beats.baselines.NAME`": schema.Baseline,
    "`training` and `autoencoder_training`": schema.Training,
    "`beats.stretching`": schema.Stretching,
    "`beats.scoring`": schema.Scoring,
    "`compute`": schema.Compute,
}


def tables() -> str:
    lines = []
    for title, section in SECTIONS.items():
        lines += ["", f"## {title}", "", "| Option | Default | Meaning |", "|---|---|---|"]
        choices = section.model_json_schema()["properties"]
        for name, field in section.model_fields.items():
            default = ""
            if not field.is_required() and not isinstance(field.default, BaseModel):
                default = f"`{json.dumps(to_jsonable_python(field.default))}`"
            meaning = " ".join((field.description or "").split())
            if allowed := choices[name].get("enum"):
                meaning += f" One of {', '.join(f'`{value}`' for value in allowed)}."
            lines.append(f"| `{name}` | {default} | {meaning} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    README.write_text(README.read_text("utf-8").partition(MARK)[0] + MARK + tables(), "utf-8")
