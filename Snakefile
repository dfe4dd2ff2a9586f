"""ecgflow: snakemake --cores all [TARGET] --config preset=standard [mirror=DIR_OR_URL]"""


include: "workflow/rules/common.smk"
include: "workflow/rules/inputs.smk"
include: "workflow/rules/data.smk"
include: "workflow/rules/studies.smk"
include: "workflow/rules/results.smk"


rule all:
    default_target: True
    input:
        cached_sources,
        REPORT,
        RECEIPT,


rule fetch:
    """Download and check the records."""
    input:
        fetched_sources,


rule features:
    """Build every record's cache."""
    input:
        cached_sources,


# beats, anomaly, continual, explorer, svm
for study in STUDIES:

    rule:
        """One study, with its scores, figures and MLflow runs."""
        name:
            study
        input:
            forced_data,
            REPORT,
            RECEIPT,


rule report:
    """Every study, and results/NAME/report.html. For one figure, name its path instead."""
    input:
        forced_data,
        REPORT,
        RECEIPT,


onstart:
    tell_steps()


onerror:
    subprocess.run([*STEPS, "after_failure"])
