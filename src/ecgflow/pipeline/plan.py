"""Every folder that a config asks for, each named by a key of its config, code and inputs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from ecgflow.cache.entry import CacheEntry
from ecgflow.config.root import STUDIES, Config
from ecgflow.config.schema import unknown
from ecgflow.data.catalog import load_catalog, record_patterns
from ecgflow.data.cohort.local_copy import CohortCopy
from ecgflow.data.local_copy import LocalCopy, select, shelf
from ecgflow.errors import EcgflowError
from ecgflow.keys import code_digest, digest
from ecgflow.learning.runs import Planning, Run
from ecgflow.pipeline.duplicates import refuse_duplicates
from ecgflow.report.published import paper_text

RESULTS = Path("results")
# Every run copies its entries' checksums, and PTB-XL's alone would take megabytes.
_MOST_CHECKSUMS = 1000


@dataclass(frozen=True)
class Study:
    name: str
    runs: list[Run]
    settings: dict[str, Any]
    """The config that its summary may see."""
    key: str
    folder: Path
    """Where its summary goes."""

    @property
    def folders(self) -> list[Path]:
        return [*(run.folder for run in self.runs), self.folder]

    @property
    def entries(self) -> list[CacheEntry]:
        lists = {id(run.entries): run.entries for run in self.runs}
        return list({e.id: e for entries in lists.values() for e in entries}.values())


class Plan:
    """Anything beyond `local_copies` needs the sources' listings, which arrive with the fetch."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.results = RESULTS / config.name
        self.sources = load_catalog(config.data)
        self.local_copies = {name: self._local_copy(name) for name in self.sources}
        self._entries: dict[str, dict[str, CacheEntry]] = {}
        self._studies: dict[str, Study] = {}
        self.study_names = [name for name in STUDIES if getattr(config, name)]
        for name in self.sources_of(self.study_names):
            if name not in self.sources:
                problem = unknown("source", name, list(self.sources))
                raise EcgflowError(f"An experiment's records are not in data.sources: {problem}")

    def sources_of(self, studies: Iterable[str]) -> list[str]:
        """The sources whose listings are needed to plan these studies."""
        used: set[str] = set()
        for name in studies:
            planner, section = _planner(name), self._section(name)
            used.update(planner.sources_used(section))
            if hasattr(planner, "studies_used"):
                used.update(self.sources_of(planner.studies_used(section)))
        return sorted(used)

    def entries(self, source: str) -> dict[str, CacheEntry]:
        """A source's caches by record name."""
        if source not in self._entries:
            local = self.local_copies[source]
            if isinstance(local, CohortCopy):
                self.sources[source] = local.with_patients_and_sets()
            if reader := local.source.reader:
                modules = ("ecgflow.cache.collection", reader.rpartition(".")[0])
                recipe = digest(reader, *map(code_digest, modules))
            else:
                recipe = digest(self.config.features, code_digest("ecgflow.cache.build"))
            root = shelf(self.config.work_dir / "caches", local.source) / source
            terms = (local.source.redistributable, local.source.simulated)
            beat_labels, entries = local.source.beat_labels, {}
            for name, checksums in local.records(local.listing()).items():
                person = self.sources[source].same_patient.get(name, name)
                key = digest(recipe, source, person, checksums, beat_labels, terms)
                files = tuple(checksums) if len(checksums) > _MOST_CHECKSUMS else ()
                entries[name] = CacheEntry(
                    source=source,
                    name=name,
                    patient=f"{source}/{person}",
                    checksums={f"{len(files)} files": digest(checksums)} if files else checksums,
                    beat_labels=beat_labels,
                    key=key,
                    raw=local.folder if reader else local.folder / name,
                    folder=root / person / f"{name}-{key}",
                    reader=reader,
                    files=files,
                )
            self._entries[source] = entries
        return self._entries[source]

    def select(self, groups: list[str]) -> list[CacheEntry]:
        """The caches that `source` and `source:set` names stand for."""
        chosen: dict[str, CacheEntry] = {}
        for group in groups:
            source, _, selection = group.partition(":")
            entries = self.entries(source)
            names = select(entries, record_patterns(self.sources[source], selection or "all"))
            if not names:
                raise EcgflowError(f"None of the records in use belongs to {group}.")
            chosen |= {entries[name].id: entries[name] for name in names}
        return [chosen[record] for record in sorted(chosen)]

    def study(self, name: str) -> Study:
        if name not in self._studies:
            planner, section = _planner(name), self._section(name)
            runs = planner.plan_runs(
                section,
                Planning(
                    self.config.features,
                    self.select,
                    lambda other: self.study(other).runs,
                    self.results / "runs",
                ),
            )
            refuse_duplicates(runs, self.local_copies)
            settings = planner.summary_settings(section)
            # The summary credits its sources, and draws beats only from those that allow it.
            credits = [
                self.sources[source].model_dump(exclude={"url", "sets", "exclude", "same_patient"})
                for source in planner.sources_used(section)
            ]
            code = code_digest(f"ecgflow.studies.{name}.summary")
            key = digest([run.key for run in runs], settings, credits, code, paper_text(name))
            folder = self.results / "summaries" / f"{name}-{key}"
            self._studies[name] = Study(name, runs, settings, key, folder)
        return self._studies[name]

    def left_out(self, studies: Iterable[str]) -> dict[str, str]:
        local_copies = [self.local_copies[name] for name in self.sources_of(studies)]
        return {
            f"{h.name}/{r}": why for h in local_copies for r, why in h.left_out(h.listing()).items()
        }

    def report_settings(self, studies: Iterable[str]) -> dict[str, Any]:
        """The config by which the report tells whether a result is comparable with its paper."""
        return self.config.model_dump(mode="json", include=set(studies))

    def report_key(self, studies: Sequence[str]) -> str:
        home = Path(__file__).parents[1] / "report"
        files = sorted(file for kind in ("*.html", "*.css") for file in home.glob(kind))
        texts = [*(file.read_text("utf-8") for file in files), *map(paper_text, STUDIES)]
        keys, code = [self.study(name).key for name in studies], code_digest("ecgflow.report.page")
        return digest(keys, self.report_settings(studies), self.left_out(studies), code, texts)

    def _section(self, study: str) -> Any:
        if (section := getattr(self.config, study)) is None:
            raise EcgflowError(f"The study {study} is needed, but the config turns it off.")
        return section

    def _local_copy(self, name: str) -> LocalCopy:
        source, data = self.sources[name], self.config.data
        version, cohort = source.version, data.cohorts.get(name)
        if cohort:
            if data.sources.get(name, "all") != "all":
                raise EcgflowError(f"Take {name} out of data.sources: its sheet chooses its files.")
        elif source.simulated and not source.reader:
            version = digest(data.simulation, code_digest("ecgflow.data.simulate"))
        elif not source.url and (source.checksums or not source.reader):
            raise EcgflowError(f"The catalog's entry for {name} needs a url.")
        excluded = {
            record.partition("/")[2]: reason
            for record, reason in data.exclude.items()
            if record.partition("/")[0] == name
        }
        folder = f"{name}-{version}"
        for shared in (self.config.data_dir / folder, self.config.work_dir / "caches" / name):
            if not source.redistributable and shared.exists():
                raise EcgflowError(
                    f"{name} may not be redistributed, but {shared} lies where DVC would push it. "
                    f"Move it to {shelf(shared.parent, source)}/ or delete it, run again, and "
                    "`ecgflow prune` the earlier results."
                )
        kind = (
            partial(CohortCopy, cohort=cohort, data_dir=self.config.data_dir)
            if cohort
            else LocalCopy
        )
        return kind(
            name=name,
            source=source,
            patterns=record_patterns(source, data.sources.get(name, "all")),
            exclude=source.exclude | excluded,
            folder=shelf(self.config.data_dir, source) / folder,
            mirror=self.config.mirror,
        )


def _planner(study: str) -> ModuleType:
    return import_module(f"ecgflow.studies.{study}.plan")
