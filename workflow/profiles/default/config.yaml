# Runs on this machine. Snakemake finds it through the `profiles` link beside the Snakefile.

# Keys, seals and locks that die with their process take the place of Snakemake's own records,
# which do not travel with DVC and need --unlock after a kill. See docs/architecture.md.
ignore-incomplete: true
nolock: true
scheduler: greedy
