"""ecgflow: snakemake --cores all [TARGET] --config preset=standard [mirror=DIR_OR_URL]"""


include: "workflow/rules/common.smk"
include: "workflow/rules/fetch.smk"
include: "workflow/rules/features.smk"
include: "workflow/rules/studies.smk"
include: "workflow/rules/results.smk"


rule all:
    default_target: True
    input:
        cached_sources,
        finished_studies,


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
            finished_studies,


rule report:
    """Every study, and results/NAME/report.html. For one figure, name its path instead."""
    input:
        finished_studies,


rule packaged_model:
    """Replace the model that `ecgflow annotate` uses by default, and its card."""
    input:
        finished_studies,
    localrule: True
    shell:
        "{PYTHON:q} -m ecgflow.cli.steps {NAME:q} {rule}"


use rule packaged_model as packaged_monitor with:
    message:
        "Replace the model that `ecgflow monitor` uses by default, and its card."
