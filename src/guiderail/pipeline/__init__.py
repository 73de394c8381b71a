"""From config to stages, and from stages to Snakemake and DVC."""
