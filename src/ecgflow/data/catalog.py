"""The databases that ecgflow knows, with the user's additions."""

from functools import reduce
from pathlib import Path

from ecgflow.config.load import merge, read_yaml, validate
from ecgflow.config.schema import Data, Source, unknown
from ecgflow.data.cohort.local_copy import catalog_entry
from ecgflow.errors import EcgflowError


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
        name: validate(Source, entries[name], f"the catalog's entry for {name}")
        for name in [*data.sources, *data.cohorts]
    }


def record_patterns(source: Source, selection: str | list[str]) -> list[str]:
    """Turn `all`, a set's name or a list of records into shell patterns."""
    if isinstance(selection, list):
        return selection
    sets = source.sets | {"all": ["*"]}
    if selection not in sets:
        raise EcgflowError(f"For {source.title}: {unknown('set', selection, list(sets))}")
    return sets[selection]
