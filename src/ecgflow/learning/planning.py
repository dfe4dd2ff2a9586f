"""What a study plans its runs with, and the one recipe for their keys."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from ecgflow.cache.entry import CacheEntry, parts_recipe
from ecgflow.config.schema import Features
from ecgflow.errors import EcgflowError
from ecgflow.keys import PENDING, digest, module_digests
from ecgflow.learning.runs import Run

_CALLER = "ecgflow.learning.recorder.record_run"


@dataclass(frozen=True)
class Planning:
    study: str
    features: Features
    select: Callable[[list[str]], list[CacheEntry]]
    """The caches that `source` and `source:set` names stand for."""
    runs_of: Callable[[str], list[Run]]
    """The runs of a study that this one builds on."""
    root: Path

    def runs(
        self,
        experiment: str,
        method: str,
        repeats: Iterable[tuple[int, int]],
        *,
        trainer: str,
        entries: list[CacheEntry],
        settings: dict[str, Any],
        counts: Collection[str] = (),
        reads: Collection[str] = (),
        classes: Sequence[str] = (),
        tests: Mapping[str, frozenset[str]] | None = None,
        needs: Sequence[Run] = (),
        **scheduling: Any,
    ) -> list[Run]:
        """A method's runs, each keyed by the settings, data and code that it uses.

        Args:
            experiment: Its name.
            method: Its name.
            repeats: Each run's split and seed.
            trainer: The function that trains it, as an import path below the study's package.
            entries: The caches that it reads.
            settings: The config that it may see. `features` counts only as far as `reads` needs it.
            counts: Settings, as `section.option`, that add runs and change none, such as seeds.
            reads: The parts of a record's cache that it reads beside the labels; see `PARTS`.
            classes: The import paths that `settings` name.
            tests: See `Run`.
            needs: Runs whose folders it reads.
            scheduling: `uses_torch`, `is_baseline` and `per_job`; see `Run`.
        """
        trainer, tests = f"ecgflow.studies.{self.study}.{trainer}", dict(tests or {})
        keyed = to_jsonable_python({n: v for n, v in settings.items() if n != "features"})
        for section, option in (path.split(".") for path in counts):
            keyed[section].pop(option, None)
        code = [_CALLER, trainer, *classes]
        if readers := sorted({entry.reader for entry in entries} - {""}):
            code += ["ecgflow.cache.collection.build_collection", *readers]
        if not all(entry.reader for entry in entries):
            writers, keyed["features"] = parts_recipe(reads, self.features)
            code += writers
        records: dict[str, list[str]] = {}
        for entry in entries:
            records.setdefault(entry.source, []).append(entry.data_key)
        key_parts = {
            "settings": keyed,
            "data": {source: digest(keys) for source, keys in records.items()}
            | {f"test set {name}": digest(sorted(ids)) for name, ids in tests.items()},
            "code": module_digests(*code),
            "runs": {run.title: run.key for run in needs},
        }
        shared = digest(key_parts, experiment, method)
        is_pending = PENDING in {entry.key for entry in entries} | {run.key for run in needs}
        return [
            Run(
                *(self.study, experiment, method, split, seed),
                settings=settings,
                entries=entries,
                tests=tests,
                trainer=trainer,
                key=PENDING if is_pending else digest(shared, split, seed),
                root=self.root,
                key_parts=key_parts,
                needs=tuple(needs),
                **scheduling,
            )
            for split, seed in repeats
        ]


def refuse_leak(
    experiment: str, trained: set[str], tested: set[str], allowed: Collection[str] = ()
) -> None:
    if leaked := sorted(trained & tested - set(allowed)):
        raise EcgflowError(
            f"Experiment {experiment} both trains on and tests patient {', '.join(leaked)}. "
            "Move all of a person's records to one side."
        )


def need_beat_labels(experiment: str, entries: Iterable[CacheEntry]) -> None:
    if unlabelled := sorted({e.source for e in entries if not e.has_beats}):
        raise EcgflowError(f"Experiment {experiment} needs beat labels; {unlabelled[0]} has none.")
