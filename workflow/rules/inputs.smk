"""Each rule's input files.

A path's key says whether a result is stale, and file times mean nothing after `dvc pull`. So inputs
are `ancient`, unless they are about to be made again, and a finished job drops those that are
missing. A file that is there but damaged or outdated is forced.
"""

from ecgflow.cli.steps import fetch_listing
from ecgflow.data.local_copy import FETCHED
from ecgflow.pipeline import batches, current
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


def settled(files, waits=True):
    return [ancient(str(file)) for file in dict.fromkeys(files) if waits or file.exists()]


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
def shards(source):
    list_files(source)
    return {shard.output: shard for shard in batches.shards(PLAN, source)}


def shards_with(entries):
    names = {entry.id for entry in entries}
    return [
        output
        for source in sorted({entry.source for entry in entries})
        for output, shard in shards(source).items()
        if source in PLAN.pending or any(entry.id in names for entry in shard.items)
    ]


@cache
def study_plan(name):
    for source in PLAN.sources_of([name]):
        list_files(source)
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
    files = {name: str(study_plan(name).folder / CONTENTS) for name in names}
    return [file if summary_is_due(name) else ancient(file) for name, file in files.items()]


@cache
def shown_studies():
    """A study's target runs that study alone. Any other stays in the report while it is current."""
    targets = {rule.name for rule in workflow.dag.targetrules}
    wanted = [name for name in STUDIES if name in targets]
    if not wanted or targets & {"all", "report"} or any(f.parent == RESULTS for f in asked_for()[0]):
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
    return settled(map(fetched, PLAN.sources))


@planned
def cached_sources(wildcards):
    return settled([*map(fetched, PLAN.sources), *(o for s in PLAN.sources for o in shards(s))])


@planned
def fetch_inputs(wildcards):
    output = PLAN.config.data_dir / wildcards.source / FETCHED
    list_files(source := planned_as(output, {fetched(name): name for name in PLAN.sources}))
    local = PLAN.local_copies[source]
    is_current = output.exists() and source not in PLAN.pending and local.is_fetched()
    is_current = is_current and output.read_text("utf-8") == local.fetched_text()
    is_due("fetch_source", output, is_current)
    return []


@planned
def shard_inputs(wildcards):
    source, output = Path(wildcards.source).name, Path(str(SHARD).format(**wildcards))
    shard = planned_as(output, shards(source) if source in PLAN.sources else {})
    return settled([fetched(source)], batch_is_due(shard))


def training_inputs(pattern, study=None):
    @planned
    def inputs(wildcards):
        output = Path(str(pattern).format(**wildcards))
        jobs = trainings(study or wildcards.study).values()
        batch = planned_as(output, {one.output: one for one in jobs})
        for run in batch.items if workflow.dryrun else ():
            if output in STARTED.forced or not is_sealed(run.folder):
                reason = "it is forced" if is_sealed(run.folder) else why_due(run)
                logger.info(f"Due: {run.study} {run.title}: {reason}")
        entries = batch.items[0].entries
        files = shards_with(entries)
        files += [trainings(r.study)[r.folder].output for run in batch.items for r in run.needs]
        if any(entry.source in PLAN.config.data.cohorts for entry in entries):
            files += [fetched(entry.source) for entry in entries]  # To look for duplicates.
        return settled(files, batch_is_due(batch))

    return inputs


@planned
def summary_inputs(wildcards):
    study = study_plan(wildcards.study)
    planned_as(Path(str(SUMMARY).format(**wildcards)), {study.folder: study})
    jobs = dict.fromkeys(trainings(study.name).values())
    runs = [str(job.output) if batch_is_due(job) else ancient(str(job.output)) for job in jobs]
    return [*runs, *settled(shards_with(study.entries), summary_is_due(study.name))]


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
