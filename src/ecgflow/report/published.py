"""What each study's paper reports and claims, from `studies/STUDY/claims.yaml`."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Literal

import yaml
from pydantic import BaseModel, ConfigDict

Where = dict[Literal["experiment", "method", "variant", "metric"], str]
"""Part of the address of a mean test score in `scores.csv`. The variant is `main` unless given."""


class _Strict(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Condition(_Strict):
    what: str
    """Names the setting; without one, this is a sentence on a difference that always holds."""
    setting: str = ""
    """A dotted path into the config; or, for how many records were used, `records.SOURCE` or
    `records_used.EXPERIMENT`."""
    must: Literal["equal", "reach", "lie_in"] = "equal"
    """How the setting relates to `value`, if it is the paper's."""
    value: Any = None
    """The paper's."""

    def difference(self, facts: Mapping[str, Any]) -> str:
        """How a run with these facts departs from the paper; empty if it does not."""
        if not self.setting:
            return self.what
        ours = _look_up(facts, self.setting.split("."))
        if ours is None:
            met = self.value is None
        elif self.must == "reach":
            met = ours >= self.value
        elif self.must == "lie_in":
            met = {group.partition(":")[0] for group in ours} <= set(self.value)
        else:
            met = _text(ours) == _text(self.value)
        return "" if met else f"{self.what}: {_text(ours)} here; {_text(self.value)} there."


class Compared(_Strict):
    title: str
    """Its heading; for a claim, the claim in our words."""
    where: Where = {}
    """What its scores have in common."""
    needs: list[str] = []
    """Groups of `conditions` without which ours is not comparable."""
    remarks: list[str] = []
    """Groups of `conditions` that are only mentioned when they fail."""

    @property
    def address(self) -> Where:
        return {"variant": "main", **self.where}


class Row(Compared):
    published: list[float] = []
    """A value for each column, as far as there are any."""
    spread: float | None = None
    """The published ± of the first."""
    cells: list[Where] = []
    """For each column, the rest of our score's address."""


class Table(Compared):
    source: str
    """Where the values were read."""
    columns: dict[str, Where]
    """By heading."""
    rows: list[Row]
    """One that names no score of ours has published values alone."""

    def cells(self, row: Row) -> Iterator[tuple[Where | None, float | None]]:
        """For each column, our score's address and the published value."""
        for number, column in enumerate(self.columns.values()):
            own = row.cells[number] if row.cells else {}
            address = self.address | row.where | column | own
            value = row.published[number] if number < len(row.published) else None
            yield (address if row.where or row.cells else None), value


class Check(_Strict):
    title: str
    """What is measured."""
    score: Where = {}
    """The rest of its address."""
    minus: Where | None = None
    """What differs in the address of a score to subtract."""
    paired: Where | None = None
    """The same, for the row that holds that difference with a paired interval."""
    must: Literal["reach", "exceed", "undercut", "cover"] = "exceed"
    """Our interval reaches the published value; or lies above, below or across `bound`."""
    bound: float = 0
    """Of no use with `reach`."""


class Claim(Compared):
    checks: list[Check]
    """It is reproduced if all pass."""


class Paper(_Strict):
    title: str
    """The study's heading."""
    authors: str
    about: str
    """What they did, and how much of their account was available."""
    references: list[str]
    conditions: dict[str, list[Condition]] = {}
    """The paper's protocol, in named groups."""
    tables: list[Table] = []
    claims: list[Claim]

    def published(self, address: Where) -> float | None:
        cells = (cell for table in self.tables for row in table.rows for cell in table.cells(row))
        return next((value for where, value in cells if where == address), None)

    def differences(self, groups: list[str], facts: Mapping[str, Any]) -> list[str]:
        found = (one.difference(facts) for name in groups for one in self.conditions[name])
        return list(dict.fromkeys(filter(None, found)))


def paper_text(study: str) -> str:
    return (Path(__file__).parents[1] / "studies" / study / "claims.yaml").read_text("utf-8")


def load_paper(study: str) -> Paper:
    return Paper.model_validate(yaml.safe_load(paper_text(study)))


def _look_up(value: Any, path: list[str]) -> Any:
    """A list gives the list of its members' values."""
    if not path:
        return value
    if isinstance(value, list):
        return [_look_up(member, path) for member in value]
    return _look_up(value.get(path[0]), path[1:]) if isinstance(value, Mapping) else None


def _text(value: Any) -> str:
    if isinstance(value, Mapping):
        value = [f"{name} = {_text(member)}" for name, member in value.items()]
    if isinstance(value, list):
        members = ("/".join(map(str, m)) if isinstance(m, list) else _text(m) for m in value)
        return ", ".join(filter(None, members)) or "none"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "none" if value is None else f"{value:g}" if isinstance(value, float) else str(value)
