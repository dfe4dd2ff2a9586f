rule cache_records:
    output:
        marker("cache_records"),
    log:
        log_file("cache_records"),
    resources:
        mem_mb=growing(COMPUTE.memory_mb),
        runtime=growing(COMPUTE.minutes),
    shell:
        STEP + LOGGED


@plainly
def cached_sources(wildcards):
    wait_for(SCHEDULE.plan.sources)
    return SCHEDULE.features()
