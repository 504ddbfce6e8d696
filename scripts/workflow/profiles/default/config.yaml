# Snakemake reads this by itself, beside any --profile.
keep-going: true  # one failed shard does not stop the others
rerun-incomplete: true
show-failed-logs: true
