"""What Snakemake, DVC and Slurm are told, and how their jobs are watched."""
