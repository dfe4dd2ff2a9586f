"""From a name such as `mitdb:ds2` to fetched files, where the workflow keeps them."""

import logging
import os
import re
from pathlib import Path
from typing import Any

from ecgflow.config.load import load_config
from ecgflow.config.root import STUDIES, Config
from ecgflow.data.catalog import load_catalog
from ecgflow.errors import EcgflowError
from ecgflow.pipeline.fetching import fetch_source
from ecgflow.pipeline.plan import Plan
from ecgflow.pipeline.records.collection import Records, Strips
from ecgflow.pipeline.records.record import Record, read_strips

log = logging.getLogger(__name__)

# What a reader gives shows only after the download, which is too late to refuse it.
STRIP_SOURCES = (
    *("ptb-xl", "chapman", "cpsc", "cardiology"),
    *("challenge-2017", "challenge-2015", "simulated-frames"),
)
_SETTINGS = ("preset", "features", "data", "data_dir", "work_dir", "compute")
_NAME = re.compile(r"(?P<source>\w[\w.-]*)(:(?P<set>.+)|/(?P<record>.+))?")


def load(
    *names: str,
    folder: str | os.PathLike[str] = ".",
    mirror: str | os.PathLike[str] | None = None,
    **settings: Any,
) -> Records | Strips:
    """Fetch records of the catalog's databases, unless they are here, and check their checksums.

    Args:
        names: Each a source (`mitdb`), a set of it (`mitdb:ds2`) or a record (`mitdb/100`).
            `simulated` needs no network.
        folder: The project's folder. Files go to `data/PRESET` in it and caches to `work/PRESET`,
            where the workflow finds them.
        mirror: A folder or URL to use in place of the publishers. By default, `ECGFLOW_MIRROR`.
        settings: Options of the config, such as `features={"window_beats": 1}`. The `preset` is
            `standard` by default, and `demo` for a simulated source.

    Returns:
        `Records`; or `Strips`, for a source such as `ptb-xl` that labels short ECGs as a whole.

    Raises:
        EcgflowError: With the cause, if a name is unknown or a file cannot be fetched.

    Example::

        records = ecgflow.load("mitdb:ds2")
        records["100"].plot(start=60)
        X, y, patients = records.arrays("features")
        cross_val_score(RandomForestClassifier(), X, y, cv=records.folds(5))
    """
    if unused := sorted(settings.keys() - set(_SETTINGS)):
        raise EcgflowError(f"`load` takes no {unused[0]}; its settings are {', '.join(_SETTINGS)}.")
    if mirror is not None:
        settings["mirror"] = os.fspath(mirror)
    plans = [_plan(name, Path(folder).expanduser().absolute(), settings) for name in names]
    if not plans:
        raise EcgflowError("Name what to load, such as `mitdb:ds2` or `simulated`.")
    if len(plans) > 1 and any(name in STRIP_SOURCES for plan in plans for name in plan.sources):
        raise EcgflowError("Sources of strips differ in leads and labels: load one at a time.")
    title = ", ".join(names)
    records: dict[str, Record] = {}
    for plan in plans:
        ((name, source),) = plan.sources.items()
        _fetch(plan, name)
        entries = list(plan.entries(name).values())
        if source.reader:
            return Strips(title, read_strips(entries[0], source))
        records |= {entry.id: Record(entry, source, plan.config.features) for entry in entries}
    return Records(title, records.values())


def _plan(name: str, folder: Path, settings: dict[str, Any]) -> Plan:
    """The plan of a config that has this selection as its only source, and no study."""
    if not isinstance(name, str) or not (parts := _NAME.fullmatch(name)):
        raise EcgflowError(
            "`load` takes names such as `mitdb`, `mitdb:ds2` or `mitdb/100`, each as an argument. "
            "For a file of your own, use `ecgflow.annotate`."
        )
    key = parts["source"]
    preset = "demo" if key.startswith("simulated") else "standard"
    config = load_config({"preset": preset} | settings | dict.fromkeys(STUDIES))
    if key in config.data.cohorts:
        raise EcgflowError(f"{key} is a cohort, and `load` takes only the catalog's sources.")
    try:
        source = load_catalog(_with_only(config, key, "all").data)[key]
    except EcgflowError as error:
        cause = str(error).removeprefix("In the config, data: ")
        raise EcgflowError(f"Cannot load {name}: {cause}") from None
    selection = [parts["record"]] if parts["record"] else parts["set"] or "all"
    if source.reader:
        if key not in STRIP_SOURCES:
            raise EcgflowError(
                f"Cannot load {key}: it holds no ECG recordings with their signals. `load` takes "
                f"WFDB databases such as mitdb, and the strips of {', '.join(STRIP_SOURCES)}."
            )
        if parts["record"]:
            raise EcgflowError(f"{key} is read as a whole: load it, and then choose a strip.")
        if selection == "all" and len(source.sets) == 1:
            (selection,) = source.sets  # The publisher's other files are none that it reads.
    places = {"data_dir": folder / config.data_dir, "work_dir": folder / config.work_dir}
    return Plan(_with_only(config, key, selection).model_copy(update=places))


def _with_only(config: Config, source: str, selection: str | list[str]) -> Config:
    data = config.data.model_copy(update={"sources": {source: selection}, "cohorts": {}})
    return config.model_copy(update={"data": data})


def _fetch(plan: Plan, name: str) -> None:
    local = plan.local_copies[name]
    if local.is_fetched():
        for record, reason in local.left_out().items():
            log.warning("%s/%s is left out: %s", name, record, reason)
    else:
        fetch_source(plan, name)
