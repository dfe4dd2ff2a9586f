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
