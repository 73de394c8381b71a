"""`guiderail init`: a project of the user's own, made of the files that this repository runs on."""

import shutil
import subprocess
from pathlib import Path

from guiderail.errors import GuiderailError
from guiderail.io.files import files_under
from guiderail.io.shipped import shipped

# pyproject.toml puts all of these in the wheel, under guiderail/starter/.
COMMON = (
    *("Snakefile", "workflow", "profiles", "results/README.md"),
    *(".dvc/config", ".dvc/.gitignore", ".dvcignore", ".gitignore"),
)
EVERY_STUDY = ("config", "prompts")
OWN_ENVIRONMENT = ("config/models.yaml", "config/studies/gymnasium.yaml", "prompts/gymnasium")
BLANK = "examples/blank"  # its files go to the project's root
SLURM = "slurm"  # `--profile slurm` looks here, and not in profiles/


def _sources(blank: bool) -> dict[str, Path]:
    """Each file of the new project, with the one that it is a copy of."""
    parts = (*COMMON, *(OWN_ENVIRONMENT if blank else EVERY_STUDY))
    names = [part for part in parts if shipped(part).is_file()]
    names += [f"{part}/{name}" for part in parts for name in files_under(shipped(part))]
    own = (name for name in files_under(shipped(BLANK)) if blank and not name.endswith(".pyc"))
    return {name: shipped(name) for name in names} | {name: shipped(BLANK) / name for name in own}


def write_project(folder: Path, *, blank: bool = False) -> None:
    """It overwrites nothing. A list of files to ignore is added to, and DVC's settings stay."""
    names = _sources(blank)
    present = {name for name in (*names, SLURM, "dvc.yaml") if (folder / name).exists()}
    if clashes := sorted(name for name in present if not name.startswith(".")):
        more = f" and {len(clashes) - 3} more" if len(clashes) > 3 else ""
        raise GuiderailError(
            f"{folder} already has {', '.join(clashes[:3])}{more}; nothing was written, so name "
            "another folder"
        )
    if not shutil.which("git"):
        raise GuiderailError("DVC needs git; install it, and run this again")
    for name, source in names.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if name not in present:
            shutil.copyfile(source, folder / name)
        elif name.endswith("ignore"):
            with (folder / name).open("ab") as ignored:
                ignored.write(b"\n" + source.read_bytes())
    (folder / SLURM).symlink_to(Path("profiles", SLURM))
    # It exits with 1 only in a repository that would track the project.
    tracked = ["git", "check-ignore", "--quiet", "Snakefile"]
    if subprocess.run(tracked, cwd=folder, capture_output=True, check=False).returncode != 1:
        subprocess.run(["git", "init", "--quiet"], cwd=folder, check=True)
