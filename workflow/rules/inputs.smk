"""Each rule's input files.

A path's key says whether a result is stale, and file times mean nothing after `dvc pull`. So an input
is `ancient` unless it is about to be made, and a finished job drops such an input, as a run does a
deleted cache. An output that is there but damaged or outdated is forced.
"""

from ecgflow.cli.steps import fetch_listing
from ecgflow.data.local_copy import FETCHED
from ecgflow.keys import PENDING
from ecgflow.pipeline import batches, current
from ecgflow.pipeline.prune import claim
from ecgflow.pipeline.reasons import why_due
from ecgflow.seals import CONTENTS, is_whole
from ecgflow.tracking.receipts import receipt_text

is_sealed = cache(is_whole)


@cache
def asked_for():
    """The files that the command line names, and those of them that it forces."""
    return set(map(Path, workflow.dag.targetfiles)), set(map(Path, workflow.dag.forcefiles))


def is_forced(rule, output):
    return output in asked_for()[1] or any(one.name == rule for one in workflow.dag.forcerules)


def is_due(rule, output, is_current):
    """Whether Snakemake will make `output`, which it is told to unless that is current."""
    if is_forced(rule, output):
        STARTED.forced.add(output)
    elif not is_current and output.exists():
        workflow.dag.forcefiles.add(str(output))
    return output in STARTED.forced or not (is_current and output.exists())


def needs(files, waits):
    """`files` says of each input whether it is due, and `waits` whether the job is."""
    return [str(f) if due else ancient(str(f)) for f, due in files.items() if waits or not due]


def fetched(source):
    return PLAN.local_copies[source].folder / FETCHED


@cache
def list_files(source):
    """Keys need a source's checksums, so its list of files comes before the jobs do."""
    local = PLAN.local_copies[source]
    try:
        is_listed = local.can_be_planned()
        if is_executing() and (not is_listed or is_forced("fetch_source", fetched(source))):
            fetch_listing(PLAN, source)
        elif not is_listed:
            PLAN.pending.add(source)
        PLAN.entries(source)
    except EcgflowError:
        if not STARTED.keep_going:
            raise
        PLAN.pending.add(source)  # Its job fails with the cause, and other studies go on.


@cache
def fetch_is_due(source):
    list_files(source)
    local, output = PLAN.local_copies[source], fetched(source)
    is_current = output.exists() and source not in PLAN.pending and local.is_fetched()
    is_current = is_current and output.read_text("utf-8") == local.fetched_text()
    return is_due("fetch_source", output, is_current)


@cache
def shards(source):
    list_files(source)
    return {shard.output: shard for shard in batches.shards(PLAN, source)}


def downloads(sources):
    return {fetched(source): fetch_is_due(source) for source in sources}


def outputs(jobs):
    return {batch.output: batch_is_due(batch) for batch in jobs}


def caches(entries):
    names = {entry.id for entry in entries}
    return outputs(
        shard
        for source in sorted({entry.source for entry in entries})
        for shard in shards(source).values()
        if source in PLAN.pending or any(entry.id in names for entry in shard.items)
    )


@cache
def study_plan(name):
    for source in PLAN.sources_of([name]):
        list_files(source)
    if is_executing() and PLAN.study(name).key != PENDING:
        claim(PLAN, name, settings.configfiles, settings.config)
    return PLAN.study(name)


@cache
def trainings(study):
    """The study's jobs, by the folder of each of their runs."""
    study_plan(study)
    found = {}
    for batch in batches.batches(PLAN, study, {file.parent for file in asked_for()[0]}):
        # Finished runs that are merely grouped anew need no job to list them.
        is_idle = not batch.output.exists() and not is_forced(batch.rule, batch.output)
        if is_idle and all(is_sealed(run.folder) for run in batch.items):
            found |= {run.folder: batches.alone(run) for run in batch.items}
        else:
            found |= {run.folder: batch for run in batch.items}
    return found


@cache
def batch_is_due(batch):
    folders = STARTED.batches[batch.output] = [item.folder for item in batch.items]
    return is_due(batch.rule, batch.output, all(map(is_sealed, folders)))


def planned_as(output, known):
    if output not in known:
        raise EcgflowError(f"This config does not make {output}; --summary lists what it does.")
    return known[output]


@cache
def summary_is_due(name):
    study = study_plan(name)
    retrained = any(map(batch_is_due, set(trainings(name).values())))
    is_current = not retrained and current.summary_is_current(study)
    return is_due("summarise", study.folder / CONTENTS, is_current)


def summaries(names):
    return needs({study_plan(n).folder / CONTENTS: summary_is_due(n) for n in names}, waits=True)


@cache
def shown_studies():
    """A study's target runs that study alone. Any other stays in the report while it is current."""
    targets = {rule.name for rule in workflow.dag.targetrules}
    wanted = [name for name in STUDIES if name in targets]
    names_report = any(file.parent == RESULTS for file in asked_for()[0])
    if not wanted or names_report or targets & {"all", "report"}:
        wanted = PLAN.study_names
    for name in wanted:
        study_plan(name)
    others = []
    for name in set(PLAN.study_names) - set(wanted):
        with suppress(EcgflowError):
            if all(PLAN.local_copies[s].can_be_planned() for s in PLAN.sources_of([name])):
                others += current.current_studies(PLAN, [name])
    STARTED.shown = [name for name in STUDIES if name in wanted or name in others]
    if not STARTED.shown:
        raise EcgflowError("The config turns every study off.")
    return STARTED.shown


@planned
def fetched_sources(wildcards):
    return list(downloads(PLAN.sources))


@planned
def cached_sources(wildcards):
    return [*downloads(PLAN.sources), *(file for source in PLAN.sources for file in shards(source))]


@planned
def forced_data(wildcards):
    """A study's finished runs do not ask for these, which `--forcerun` must reach all the same."""
    sources = PLAN.sources_of(shown_studies())
    files = downloads(sources) | outputs(s for name in sources for s in shards(name).values())
    return [file for file in files if file in STARTED.forced]


@planned
def fetch_inputs(wildcards):
    output = PLAN.config.data_dir / wildcards.source / FETCHED
    fetch_is_due(planned_as(output, {fetched(name): name for name in PLAN.sources}))
    return []


@planned
def shard_inputs(wildcards):
    source, output = Path(wildcards.source).name, Path(str(SHARD).format(**wildcards))
    shard = planned_as(output, shards(source) if source in PLAN.sources else {})
    return needs(downloads([source]), batch_is_due(shard))


def training_inputs(pattern, study=None):
    @planned
    def inputs(wildcards):
        output = Path(str(pattern).format(**wildcards))
        jobs = trainings(study or wildcards.study).values()
        batch = planned_as(output, {one.output: one for one in jobs})
        for run in batch.items if workflow.dryrun and batch_is_due(batch) else ():
            if output in STARTED.forced or not is_sealed(run.folder):
                reason = "it is forced" if is_sealed(run.folder) else why_due(run)
                logger.info(f"Due: {run.study} {run.title}: {reason}")
        entries = batch.items[0].entries
        earlier = (trainings(r.study)[r.folder] for run in batch.items for r in run.needs)
        files = caches(entries) | outputs(earlier)
        if PLAN.config.data.cohorts.keys() & (sources := {entry.source for entry in entries}):
            files |= downloads(sorted(sources))  # To look for duplicates across the split.
        return needs(files, batch_is_due(batch))

    return inputs


@planned
def summary_inputs(wildcards):
    study = study_plan(wildcards.study)
    planned_as(Path(str(SUMMARY).format(**wildcards)), {study.folder: study})
    files = outputs(trainings(study.name).values()) | caches(study.entries)
    return needs(files, summary_is_due(study.name))


@planned
def report_inputs(wildcards):
    names = shown_studies()
    is_settled = not any(map(summary_is_due, names))
    is_due("write_report", REPORT, is_settled and current.report_is_current(PLAN, names))
    return summaries(names)


@planned
def receipt_inputs(wildcards):
    names = shown_studies()
    expected = receipt_text(current.results_digest(PLAN, names))
    is_due("publish", RECEIPT, RECEIPT.exists() and RECEIPT.read_text() == expected)
    return summaries(names)


def placed_inputs(rule, pattern):
    @planned
    def inputs(wildcards):
        output = Path(str(pattern).format(**wildcards))
        study, files = current.files_of(output)
        is_current = not summary_is_due(study) and current.is_placed(PLAN, study, files)
        for file in files:
            is_due(rule, RESULTS / file, is_current)
        return summaries([study])

    return inputs


def local_gpus(study):
    """One for a study of networks, if this machine has any."""
    return lambda wildcards: int(
        bool(STARTED.cards) and any(run.uses_torch for run in study_plan(study).runs)
    )
