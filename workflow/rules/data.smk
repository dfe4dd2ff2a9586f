SHARD = PLAN.config.work_dir / "caches/{source}/shard{shard}-{key}.json"


rule fetch_source:
    """Download a source, or convert a cohort. The output lists the files and their checksums."""
    input:
        fetch_inputs,
    output:
        PLAN.config.data_dir / "{source}" / FETCHED,
    log:
        LOGS / "fetch_source/{source}.log",
    localrule: True
    params:
        step=step("fetch_source"),
    shell:
        # Standard output stays on the terminal, for the progress bar.
        f"({{params.step:q}} 2>&1 >&3 | tee -a {{log:q}} >&2) 3>&1"


rule cache_records:
    """Build the caches of a shard of records. The output lists their folders."""
    input:
        shard_inputs,
    output:
        SHARD,
    log:
        LOGS / "cache_records/{source}/shard{shard}-{key}.log",
    resources:
        mem_mb=growing(COMPUTE.memory_mb),
        runtime=growing(COMPUTE.minutes),
    params:
        step=step("cache_records"),
    shell:
        f"{{params.step:q}} {LOGGED}"
