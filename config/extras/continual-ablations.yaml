# CLOPS's ablations on the whole grid of fractions and all five splits, which `standard` cuts short:
#   snakemake --cores all continual --configfile config/extras/continual-ablations.yaml
preset: standard
name: continual-ablations
continual:
  scenarios: {time: null, domain: null, institute: null}
  methods: {finetune: null, joint: null, gem: null, mir: null, derpp: null, replay: null,
            best: null, clops-on-best: null, joint-on-best: null}
  seeds: [0]
  ablations:
    splits: 5
    grid_splits: 5
    storage: [0.1, 0.25, 0.5, 1]
    acquisition: [0.1, 0.25, 0.5, 1]
