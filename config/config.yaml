# The experiment that `snakemake all` and `dvc repro` run: a file in config/experiments/.
experiment: laptop
