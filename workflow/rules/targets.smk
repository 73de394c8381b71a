# `snakemake say_select` runs one study, and `snakemake guidance` runs up to that kind of stage.
for target in LAUNCH.targets:

    rule:
        name:
            target
        input:
            LAUNCH.receipts(target),
        message:
            "{rule}"
