# A rule for each kind of stage. All call `guiderail stage`, which writes its own log in logs/.


wildcard_constraints:
    study="[^/]+",
    name="[^/]+",


def inputs(node):
    ignored, heeded = LAUNCH.inputs(node)
    return [ancient(path) for path in ignored] + heeded


for kind, outputs in LAUNCH.outputs().items():
    of = LAUNCH.asker(kind)

    rule:
        name:
            f"run_{kind}"
        input:
            of(inputs),
        output:
            outputs,
        params:
            command=of(LAUNCH.command),
            why=of(LAUNCH.why),
        message:
            "{params.why}"
        priority: of(lambda node: int(bool(node.model)))  # they take turns, so they start first
        threads: of(lambda node: node.resources.threads)
        resources:
            # `threads` is capped at this machine's cores, which must not cap a job on a cluster.
            cpus_per_task=of(lambda node: node.resources.threads),
            mem_mb=of(lambda node: node.resources.memory_mb),
            runtime=of(lambda node: node.resources.minutes),
            gpu=of(lambda node: node.resources.gpus),
            slurm_partition=of(LAUNCH.partition),
            embedded_model=of(lambda node: int(bool(node.model and node.model.embedded))),
        shell:
            "{params.command:q}"
