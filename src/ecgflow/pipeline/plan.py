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
from ecgflow.keys import PENDING, code_digest, digest, joint_key
from ecgflow.learning.planning import Planning
from ecgflow.learning.runs import Run
from ecgflow.pipeline.duplicates import refuse_duplicates
from ecgflow.report.published import paper_text

RESULTS = Path("results")
# Every run copies its entries' checksums, and PTB-XL's alone would take megabytes.
_MOST_CHECKSUMS = 1000
_SUMMARY = "ecgflow.report.summary.Summary"


@dataclass(frozen=True)
class Study:
    name: str
    runs: list[Run]
    entries: list[CacheEntry]
    settings: dict[str, Any]
    """The config that its summary may see."""
    key: str
    folder: Path
    """Where its summary goes."""

    @property
    def folders(self) -> list[Path]:
        return [*(run.folder for run in self.runs), self.folder]


class Plan:
    """Anything beyond `local_copies` needs the sources' lists of files.

    Sources in `pending` have none yet. Stand-ins take their records' place, so that a dry run can
    name every run, though not its key.
    """

    def __init__(self, config: Config) -> None:
        self.config = config
        self.results = RESULTS / config.name
        self.sources = load_catalog(config.data)
        self.local_copies = {name: self._local_copy(name) for name in self.sources}
        self.pending: set[str] = set()
        self._entries: dict[str, dict[str, CacheEntry]] = {}
        self._studies: dict[str, Study] = {}
        self.study_names = [name for name in STUDIES if getattr(config, name)]
        for name in self.sources_of(self.study_names):
            if name not in self.sources:
                problem = unknown("source", name, list(self.sources))
                raise EcgflowError(f"An experiment's records are not in data.sources: {problem}")

    def experiments(self, study: str) -> dict[str, list[str]]:
        """Each experiment's records, as `source` or `source:set`."""
        return dict(_planner(study).records_used(self._section(study)))

    def methods_used(self, studies: Iterable[str]) -> set[tuple[str, str, str]]:
        """The study, experiment and method of the runs that these studies build on."""
        builders = (name for name in studies if hasattr(_planner(name), "methods_used"))
        return {one for n in builders for one in _planner(n).methods_used(self._section(n))}

    def sources_of(self, studies: Sequence[str]) -> list[str]:
        """The sources whose lists are needed to plan these studies."""
        used = {source for name in studies for source in self._own_sources(name)}
        others = [study for study, *_ in self.methods_used(studies)]
        return sorted(used.union(self.sources_of(others) if others else ()))

    def caches(self, source: str) -> Path:
        return shelf(self.config.work_dir / "caches", self.sources[source]) / source

    def entries(self, source: str) -> dict[str, CacheEntry]:
        """A source's caches by record name."""
        if source in self.pending:
            return {entry.name: entry for entry in self._stand_ins(source, "all")}
        if source not in self._entries:
            local, root = self.local_copies[source], self.caches(source)
            if isinstance(local, CohortCopy):
                self.sources[source] = local.with_patients_and_sets()
            if reader := local.source.reader:
                recipe = code_digest("ecgflow.cache.collection.build_collection", reader)
            else:
                recipe = digest(self.config.features, code_digest("ecgflow.cache.build"))
            terms = (local.source.redistributable, local.source.simulated)
            beat_labels, entries = local.source.beat_labels, {}
            for name, checksums in local.records(local.foreseen or local.listing()).items():
                person = self.sources[source].same_patient.get(name, name)
                data_key = digest(source, name, person, checksums, beat_labels, terms, reader)
                key = digest(recipe, data_key)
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
                    data_key=data_key,
                )
            self._entries[source] = entries
        return self._entries[source]

    def select(self, groups: list[str]) -> list[CacheEntry]:
        """The caches that `source` and `source:set` names stand for."""
        chosen: dict[str, CacheEntry] = {}
        for group in groups:
            source, _, selection = group.partition(":")
            if source in self.pending:
                chosen |= {entry.id: entry for entry in self._stand_ins(source, selection or "all")}
                continue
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
                    name,
                    self.config.features,
                    self.select,
                    lambda other: self.study(other).runs,
                    self.results / "runs",
                ),
            )
            copies = (self.local_copies[source] for source in self.sources_of([name]))
            # Before the files are here, this is left to the jobs, which plan again.
            if self.config.data.cohorts and all(self._has_files(one) for one in copies):
                refuse_duplicates(runs, self.local_copies)
            settings = planner.summary_settings(section)
            # The summary credits its sources, and draws beats only from those that allow it.
            credits = [
                self.sources[source].model_dump(exclude={"url", "sets", "exclude", "same_patient"})
                for source in self._own_sources(name)
            ]
            code = code_digest(f"ecgflow.studies.{name}.summary.summarise", _SUMMARY)
            lists = {id(run.entries): run.entries for run in runs}.values()
            entries = list({entry.id: entry for some in lists for entry in some}.values())
            key = joint_key([*runs, *entries], settings, credits, code, paper_text(name))
            folder = self.results / "summaries" / f"{name}-{key}"
            self._studies[name] = Study(name, runs, entries, settings, key, folder)
        return self._studies[name]

    def left_out(self, studies: Sequence[str]) -> dict[str, str]:
        reasons = {name: self.local_copies[name].left_out() for name in self.sources_of(studies)}
        return {f"{name}/{r}": why for name in reasons for r, why in reasons[name].items()}

    def report_settings(self, studies: Iterable[str]) -> dict[str, Any]:
        """The config by which the report tells whether a result is comparable with its paper."""
        return self.config.model_dump(mode="json", include=set(studies))

    def report_recipe(self, studies: Sequence[str]) -> str:
        """A digest of what the report depends on, beside the summaries' contents."""
        home = Path(__file__).parents[1] / "report"
        files = sorted(file for kind in ("*.html", "*.css") for file in home.glob(kind))
        texts = [*(file.read_text("utf-8") for file in files), *map(paper_text, STUDIES)]
        keys, code = [self.study(name).key for name in studies], code_digest("ecgflow.report.page")
        return digest(keys, self.report_settings(studies), self.left_out(studies), code, texts)

    def _has_files(self, local: LocalCopy) -> bool:
        # A cohort's own check would read the user's files, which a compute node may lack.
        return local.name not in self.pending and LocalCopy.is_fetched(local)

    def _own_sources(self, study: str) -> list[str]:
        groups = (group for records in self.experiments(study).values() for group in records)
        return sorted({group.partition(":")[0] for group in groups})

    def _stand_ins(self, name: str, selection: str) -> list[CacheEntry]:
        """Two patients, which every experiment accepts, or a reader's one cache."""
        source, folder = self.sources[name], self.caches(name) / PENDING
        records = ["all"] if source.reader else [f"{selection}-1", f"{selection}-2"]
        facts: Any = ({}, source.beat_labels, PENDING, folder, folder, source.reader)
        return [CacheEntry(name, record, f"{name}/{record}", *facts) for record in records]

    def _section(self, study: str) -> Any:
        if (section := getattr(self.config, study)) is None:
            raise EcgflowError(f"The study {study} is needed, but the config turns it off.")
        return section

    def _local_copy(self, name: str) -> LocalCopy:
        source, data = self.sources[name], self.config.data
        version, cohort, foreseen = source.version, data.cohorts.get(name), {}
        if cohort:
            if data.sources.get(name, "all") != "all":
                raise EcgflowError(f"Take {name} out of data.sources: its sheet chooses its files.")
        elif source.simulated and not source.reader:
            version = digest(data.simulation, code_digest("ecgflow.data.simulate.write_cohort"))
            foreseen = {f"sim{n:04d}.hea": version for n in range(data.simulation.patients)}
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
            foreseen=foreseen,
        )


def _planner(study: str) -> ModuleType:
    return import_module(f"ecgflow.studies.{study}.plan")
