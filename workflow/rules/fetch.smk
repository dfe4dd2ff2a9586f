checkpoint fetch_source:
    output:
        marker("fetch_source"),
    localrule: True
    shell:
        STEP  # No log file: the progress bar needs the terminal.


def fetched_sources(wildcards):
    return [SCHEDULE.marker("fetch_source", SCHEDULE.fetch_job(s)) for s in SCHEDULE.plan.sources]


def wait_for(sources):
    """Snakemake calls the input function again once these sources' listings are here."""
    jobs = [SCHEDULE.fetch_job(source) for source in sources]
    for job in jobs:
        checkpoints.fetch_source.get(job=job)
