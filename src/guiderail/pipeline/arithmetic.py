"""The settings under which libraries compute. They count as code of every stage."""

import os

MKL_MODE = "AUTO,STRICT"
THREAD_VARIABLES = ("PJRT_NPROC", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


def fix_arithmetic(threads: int, gpu: bool = False) -> None:
    """Equal bytes need the same threads on any machine. Call this before importing JAX or torch."""
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, str(threads)), MKL_CBWR=MKL_MODE)
    os.environ["JAX_PLATFORMS"] = "cuda" if gpu else "cpu"
    if gpu:
        flags = os.environ.get("XLA_FLAGS", "")
        os.environ["XLA_FLAGS"] = f"{flags} --xla_gpu_deterministic_ops=true".strip()
