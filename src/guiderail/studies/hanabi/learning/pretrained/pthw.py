"""Reading a `.pthw` file, and the settings and the prior that lie beside it."""

import ast
import pickle
import re
import warnings
import zipfile
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import BaseModel, Field, ValidationError

from guiderail.errors import GuiderailError
from guiderail.io.pickles import read_pickle
from guiderail.io.settings import fault_in_words
from guiderail.studies.hanabi.learning.pretrained.archive import MEGABYTE, screened

MAX_MEGABYTES = 500
LOG_HEAD = 100_000  # letters, in which train.log prints its settings

Size = Annotated[float, Field(ge=0, le=1000)]


class RunSettings(BaseModel):
    """The few that matter to play."""

    vdn: Any = None
    method: str = ""
    llm_prior: str | None = None
    pikl_lambda: Size = 0
    pikl_beta: Size = 1

    @property
    def is_q(self) -> bool:
        return "vdn" in self.model_fields_set or self.method == "iql"


def read_tensors(path: Path) -> dict[str, np.ndarray]:
    """PyTorch's `weights_only` reader builds nothing that is off its allow-list."""
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                screened(archive, str(path), MAX_MEGABYTES)
        with warnings.catch_warnings(action="ignore"):
            return _as_arrays(path, torch.load(path, map_location="cpu", weights_only=True))
    except GuiderailError:
        raise
    except pickle.UnpicklingError as error:
        cause = "is damaged"
        if named := re.search(r"GLOBAL (\S{1,160})", str(error)):
            cause = f"holds more than weights ({named[1]} is not on the allow-list)"
        raise GuiderailError(f"{path}: {cause}, so it stays shut") from None
    except Exception as error:  # a cut or foreign file can fail in any way
        raise GuiderailError(f"{path}: is no whole PyTorch file ({type(error).__name__})") from None


def _as_arrays(path: Path, tensors: Any) -> dict[str, np.ndarray]:
    if not isinstance(tensors, dict) or not all(map(torch.is_tensor, tensors.values())):
        raise GuiderailError(f"{path}: should map names to tensors")
    if 4 * sum(tensor.numel() for tensor in tensors.values()) > MAX_MEGABYTES * MEGABYTE:
        raise GuiderailError(f"{path}: holds more than the limit of {MAX_MEGABYTES} MB of weights")
    return {
        str(name).replace("_orig_mod.", ""): tensor.detach().float().numpy()
        for name, tensor in tensors.items()
    }


def read_settings(weights: Path) -> RunSettings:
    path, log = weights.with_name(f"{weights.name}.cfg"), weights.with_name("train.log")
    if path.is_file():
        written = read_pickle(path)
    elif log.is_file():
        path, written = log, _first_dict(log)
    else:
        raise GuiderailError(f"{weights}: has neither {path.name} nor train.log beside it")
    try:
        return RunSettings.model_validate(written)
    except ValidationError as errors:
        raise GuiderailError(f"{path}: {fault_in_words(errors)}") from None


def _first_dict(log: Path) -> Any:
    """It is parsed, and never run."""
    with log.open(encoding="utf-8-sig", errors="replace") as file:
        head = file.read(LOG_HEAD)
    start = re.search(r"^\{", head, re.MULTILINE)
    end = start and re.compile(r"\} *$", re.MULTILINE).search(head, start.start())
    try:
        return ast.literal_eval(head[start.start() : end.end()] if start and end else "")
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        raise GuiderailError(f"{log}: does not start with its run's settings") from None
