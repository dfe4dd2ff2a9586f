FIGURE, PAGE = RESULTS / "figures/{study}-{figure}", RESULTS / "{study}/{page}.html"


rule write_report:
    """Lay the current summaries out at fixed paths, and judge the papers' claims."""
    input:
        report_inputs,
    output:
        report(REPORT, category="report", labels={"result": "report"}),
        RESULTS / "scores.csv",
        RESULTS / "verdicts.csv",
        RESULTS / "headline.csv",
        RESULTS / "metrics.json",
    log:
        LOGS / "write_report.log",
    localrule: True
    resources:
        results_folder=1,
    params:
        step=step("write_report"),
    shell:
        f"{{params.step:q}} {LOGGED}"


rule publish:
    """Copy runs and summaries into MLflow."""
    input:
        receipt_inputs,
    output:
        RECEIPT,
    log:
        LOGS / "publish.log",
    localrule: True
    params:
        step=step("publish"),
    shell:
        f"{{params.step:q}} {LOGGED}"


rule figure:
    """One figure, asked for by its path: its own study's runs are all that it needs."""
    input:
        placed_inputs("figure", f"{FIGURE}.pdf"),
    output:
        multiext(str(FIGURE), *current.FIGURE_KINDS),
    log:
        LOGS / "figure/{study}-{figure}.log",
    localrule: True
    resources:
        results_folder=1,
    params:
        step=step("figure"),
    shell:
        f"{{params.step:q}} {LOGGED}"


use rule figure as page with:
    input:
        placed_inputs("page", PAGE),
    output:
        PAGE,
    log:
        LOGS / "page/{study}-{page}.log",


rule packaged_model:
    """Replace the model that `ecgflow annotate` uses by default, and its card."""
    input:
        planned(lambda wildcards: summaries(["beats"])),
    log:
        LOGS / "packaged_model.log",
    localrule: True
    params:
        step=step("packaged_model"),
    shell:
        f"{{params.step:q}} {LOGGED}"


use rule packaged_model as packaged_monitor with:
    input:
        planned(lambda wildcards: summaries(["anomaly"])),
    log:
        LOGS / "packaged_monitor.log",
    params:
        step=step("packaged_monitor"),
    message:
        "Replace the model that `ecgflow monitor` uses by default, and its card."


use rule packaged_monitor as packaged_autoencoder with:
    log:
        LOGS / "packaged_autoencoder.log",
    params:
        step=step("packaged_autoencoder"),
    message:
        "Replace the autoencoder behind the monitor's `unusual_shape`, and its card."
