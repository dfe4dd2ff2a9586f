rule write_report:
    input:
        needs("write_report"),
    output:
        marker("write_report"),
    log:
        log_file("write_report"),
    localrule: True
    shell:
        STEP + LOGGED


rule publish:
    input:
        needs("publish"),
    output:
        marker("publish"),
    log:
        log_file("publish"),
    localrule: True
    shell:
        STEP + LOGGED


@plainly
def figure_summary(wildcards):
    wait_for(SCHEDULE.plan.sources_of([study_of(wildcards.job)]))
    return SCHEDULE.figure_needs(wildcards.job)


@plainly
def figure_request(wildcards):
    return SCHEDULE.figure_request(wildcards.job)


rule figure:
    """One figure, asked for by its path: its own study's runs are all that it needs."""
    input:
        figure_request,
        figure_summary,
    output:
        multiext(f"{SCHEDULE.plan.results}/figures/{{job}}", *KINDS),
    wildcard_constraints:
        job=f"({'|'.join(STUDIES)})-[^/]+",
    localrule: True
    shell:
        STEP
