"""A peer from PyPI, in an environment of its own."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path


@contextmanager
def installed(*wanted: str) -> Iterator[Path]:
    """Gives its Python, which has the same JAX as ours."""
    with tempfile.TemporaryDirectory() as folder:
        uv, python = Path(sys.executable).with_name("uv"), Path(folder, "bin", "python")
        subprocess.run([uv, "venv", "--quiet", "--python", sys.executable, folder], check=True)
        jax = f"jax=={metadata.version('jax')}"
        subprocess.run(
            [uv, "pip", "install", "--quiet", "--python", python, jax, *wanted], check=True
        )
        yield python
