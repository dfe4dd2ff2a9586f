"""The databases that ecgflow knows, with the user's additions."""

from functools import reduce
from pathlib import Path
from urllib.parse import urlsplit

from ecgflow.config.load import merge, read_yaml, validate
from ecgflow.config.schema import Data, Source, unknown
from ecgflow.data.cohort.local_copy import catalog_entry
from ecgflow.errors import EcgflowError

PHYSIONET = (
    "Goldberger AL et al. PhysioBank, PhysioToolkit, and PhysioNet: components of a new research "
    "resource for complex physiologic signals. Circulation 101(23):e215-e220, 2000."
)


def load_catalog(data: Data) -> dict[str, Source]:
    """The entries that `data.sources` and `data.cohorts` name."""
    files = sorted(Path(__file__).parent.joinpath("datasets", "catalog").glob("*.yaml"))
    public = reduce(merge, map(read_yaml, files))
    own = {name: catalog_entry(name, cohort) for name, cohort in data.cohorts.items()}
    if taken := sorted(own.keys() & public.keys()):
        raise EcgflowError(f"In the config, data.cohorts: {taken[0]} is a public source's name.")
    entries = merge(public | own, data.catalog)
    for name in [*data.sources, *(record.partition("/")[0] for record in data.exclude)]:
        if name not in entries:
            raise EcgflowError(f"In the config, data: {unknown('source', name, list(entries))}")
    return {
        name: _credited(validate(Source, entries[name], f"the catalog's entry for {name}"))
        for name in [*data.sources, *data.cohorts]
    }


def _credited(source: Source) -> Source:
    """PhysioNet asks everyone who uses its data to cite it too."""
    if all(urlsplit(url).hostname != "physionet.org" for url in source.addresses):
        return source
    return source.model_copy(update={"citation": f"{source.citation}\n{PHYSIONET}".strip()})


def record_patterns(source: Source, selection: str | list[str]) -> list[str]:
    """Turn `all`, a set's name or a list of records into shell patterns."""
    if isinstance(selection, list):
        return selection
    sets = source.sets | {"all": ["*"]}
    if selection not in sets:
        raise EcgflowError(f"For {source.title}: {unknown('set', selection, list(sets))}")
    return sets[selection]
