"""Each published claim, assessed by the mean test scores and by the settings that made them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from ecgflow.report.published import Check, Claim, Paper, Where

REPRODUCED, NOT_REPRODUCED, NOT_COMPARABLE = "reproduced", "not reproduced", "not comparable"
VERDICTS = (REPRODUCED, NOT_REPRODUCED, NOT_COMPARABLE)
_ADDRESS = ("experiment", "method", "variant", "metric")
_SIMULATED = "The data are simulated."


class Estimate(NamedTuple):
    value: float
    ci_low: float
    ci_high: float
    simulated: bool = False

    def minus(self, other: "Estimate") -> "Estimate":
        """The interval adds the two sides' errors in quadrature, as if they were independent."""
        value = self.value - other.value
        below = math.hypot(self.value - self.ci_low, other.ci_high - other.value)
        above = math.hypot(self.ci_high - self.value, other.value - other.ci_low)
        return Estimate(value, value - below, value + above, self.simulated or other.simulated)


class Evidence:
    """One study's rows of `scores.csv`, and the facts that conditions look up."""

    def __init__(self, scores: pd.DataFrame, facts: Mapping[str, Any], simulated: bool) -> None:
        self.facts, self.simulated = facts, simulated
        means = scores[(scores["seed"] == "all") & (scores["partition"] == "test")]
        self._means = {}
        for row in means.to_dict("records"):
            value, low, high = (float(row[name] or "nan") for name in Estimate._fields[:3])
            address = tuple(row[name] for name in _ADDRESS)
            self._means[address] = Estimate(value, low, high, row["simulated"] == "True")

    def score(self, address: Where) -> Estimate | None:
        parts: Mapping[Any, str] = address
        return self._means.get(tuple(parts[name] for name in _ADDRESS))

    def obstacles(self, paper: Paper, needs: list[str], scores: list[Estimate]) -> list[str]:
        """Why these scores cannot be compared with the paper's, if they cannot."""
        if self.simulated or any(score.simulated for score in scores):
            return [_SIMULATED]
        return paper.differences(needs, self.facts)


@dataclass(frozen=True)
class CheckResult:
    check: Check
    published: float | None
    ours: Estimate | None

    @property
    def bound(self) -> float:
        if self.check.must != "reach":
            return self.check.bound
        assert self.published is not None, f"No table has a value for {self.check.title}."
        return self.published

    @property
    def is_measured(self) -> bool:
        return self.ours is not None and all(map(math.isfinite, self.ours))

    @property
    def place(self) -> str:
        """Where our interval lies, from the bound."""
        assert self.ours is not None
        if self.ours.ci_low > self.bound:
            return "lies above"
        return "lies below" if self.ours.ci_high < self.bound else "includes"

    @property
    def passes(self) -> bool:
        allowed = {
            "reach": {"lies above", "includes"},
            "exceed": {"lies above"},
            "undercut": {"lies below"},
            "cover": {"includes"},
        }
        return self.is_measured and self.place in allowed[self.check.must]


@dataclass(frozen=True)
class Assessment:
    claim: str
    verdict: str
    reasons: list[str]
    """Why it is not comparable."""
    remarks: list[str]
    checks: list[CheckResult]
    holds_as_run: bool | None
    """Whether all checks pass, comparable or not; None without real scores."""


def assess(paper: Paper, claim: Claim, evidence: Evidence | None) -> Assessment:
    """`evidence` is None if the study has no results."""
    checks = [_run_check(paper, claim, check, evidence) for check in claim.checks]
    reasons, remarks, holds = ["The study is not among these results."], [], None
    if evidence:
        scores = [result.ours for result in checks if result.ours]
        reasons = evidence.obstacles(paper, claim.needs, scores)
        missing = [result.check.title for result in checks if not result.is_measured]
        if missing and _SIMULATED not in reasons:
            reasons = [f"scores.csv has no score with an interval for “{missing[0]}”."]
        elif _SIMULATED not in reasons:
            holds = all(result.passes for result in checks)
            remarks = paper.differences(claim.remarks, evidence.facts)
    verdict = NOT_COMPARABLE if reasons else REPRODUCED if holds else NOT_REPRODUCED
    return Assessment(claim.title, verdict, reasons, remarks, checks, holds)


def _run_check(paper: Paper, claim: Claim, check: Check, evidence: Evidence | None) -> CheckResult:
    address = claim.address | check.score

    def ours_at(part: Where) -> Estimate | None:
        return evidence.score(address | part) if evidence else None

    published, ours = paper.published(address), ours_at({})
    if check.minus is not None:
        theirs, other = paper.published(address | check.minus), ours_at(check.minus)
        published = None if published is None or theirs is None else published - theirs
        ours = ours.minus(other) if ours and other else None
    return CheckResult(check, published, ours_at(check.paired) if check.paired else ours)
