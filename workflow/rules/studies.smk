# In a batch's name, several methods, splits or seeds are joined by +.
RUN = "{experiment}-{method}-split{split}-seed{seed}-{key}"
BASELINES = RESULTS / "batches/baselines/{study}" / RUN / CONTENTS
SUMMARY = RESULTS / "summaries/{study}-{key}"
EXPERIMENTS = {name: sorted(PLAN.experiments(name), key=len)[::-1] for name in PLAN.study_names}


wildcard_constraints:
    folder="runs|batches",
    method=r"[^/]+",


for study in STUDIES:
    TRAINED = RESULTS / "{folder}" / study / RUN / CONTENTS

    rule:
        """Train one run, or a batch of short ones."""
        name:
            f"train_{study}"
        input:
            training_inputs(TRAINED, study),
        output:
            TRAINED,
        log:
            LOGS / f"train_{study}/{RUN}.{{folder}}.log",
        benchmark:
            LOGS / f"train_{study}/{RUN}.{{folder}}.tsv"
        wildcard_constraints:
            experiment="|".join(map(re.escape, EXPERIMENTS.get(study, ["none"]))),
        threads: COMPUTE.threads
        priority: 1  # The longest jobs start first.
        resources:
            mem_mb=growing(COMPUTE.memory_mb),
            runtime=growing(COMPUTE.minutes),
            gpu=local_gpus(study),  # A cluster's profile says which studies get one.
        params:
            step=step(f"train_{study}"),
        shell:
            f"{{params.step:q}} {{resources.gpu}} {LOGGED}"


rule fit_baselines:
    """Fit a batch of scikit-learn baselines, which never hold a GPU."""
    input:
        training_inputs(BASELINES),
    output:
        BASELINES,
    log:
        LOGS / f"fit_baselines/{{study}}-{RUN}.log",
    benchmark:
        LOGS / f"fit_baselines/{{study}}-{RUN}.tsv"
    wildcard_constraints:
        experiment="|".join(re.escape(name) for names in EXPERIMENTS.values() for name in names),
    threads: COMPUTE.threads
    resources:
        mem_mb=growing(COMPUTE.memory_mb),
        runtime=growing(COMPUTE.minutes),
    params:
        step=step("fit_baselines"),
    shell:
        f"{{params.step:q}} {LOGGED}"


rule summarise:
    """A study's scores and figures."""
    input:
        summary_inputs,
    output:
        SUMMARY / CONTENTS,
        report(SUMMARY / "scores.csv", category="{study}", labels={"result": "scores"}),
        report(
            directory(SUMMARY / "figures"),
            patterns=["{figure}.png"],
            category="{study}",
            labels={"result": "{figure}"},
        ),
    log:
        LOGS / "summarise/{study}-{key}.log",
    resources:
        mem_mb=growing(COMPUTE.memory_mb),
        runtime=growing(COMPUTE.minutes),
    params:
        step=step("summarise"),
    shell:
        f"{{params.step:q}} {LOGGED}"
