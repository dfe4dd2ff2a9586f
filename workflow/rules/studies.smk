rule train_networks:
    input:
        needs("train_networks"),
    output:
        marker("train_networks"),
    log:
        log_file("train_networks"),
    threads: COMPUTE.threads
    priority: 1  # The longest jobs start first.
    resources:
        mem_mb=growing(COMPUTE.memory_mb),
        runtime=growing(COMPUTE.minutes),
        gpu=0,  # The Slurm profile asks for one.
    shell:
        STEP + " {resources.gpu}" + LOGGED


rule fit_baselines:
    input:
        needs("fit_baselines"),
    output:
        marker("fit_baselines"),
    log:
        log_file("fit_baselines"),
    threads: COMPUTE.threads
    resources:
        mem_mb=growing(COMPUTE.memory_mb),
        runtime=growing(COMPUTE.minutes),
    shell:
        STEP + LOGGED


rule summarise:
    input:
        needs("summarise"),
    output:
        marker("summarise"),
    log:
        log_file("summarise"),
    resources:
        mem_mb=growing(COMPUTE.memory_mb),
        runtime=growing(COMPUTE.minutes),
    shell:
        STEP + LOGGED


@plainly
def finished_studies(wildcards):
    wanted = SCHEDULE.wanted(workflow.dag_settings.targets)
    wait_for(SCHEDULE.plan.sources_of(wanted))
    return SCHEDULE.studies(wanted)
