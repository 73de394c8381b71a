"""`guiderail init`: a project of the user's own, made of the files that this repository runs on."""

import shutil
import subprocess
from pathlib import Path

import guiderail
from guiderail.errors import GuiderailError
from guiderail.files import files_under

# pyproject.toml puts these in the wheel, under guiderail/starter/.
PARTS = (
    *("Snakefile", "workflow", "profiles", "config", "prompts", "results/README.md"),
    *(".dvc/config", ".dvc/.gitignore", ".dvcignore", ".gitignore"),
)
SLURM = "slurm"  # `--profile slurm` looks here, and not in profiles/


def _source() -> Path:
    package = Path(guiderail.__file__).parent
    return package / "starter" if (package / "starter").is_dir() else package.parents[1]


def write_project(folder: Path) -> None:
    """It overwrites nothing. A list of files to ignore is added to, and DVC's settings stay."""
    source = _source()
    names = [part for part in PARTS if (source / part).is_file()]
    names += [f"{part}/{name}" for part in PARTS for name in files_under(source / part)]
    present = {name for name in (*names, SLURM, "dvc.yaml") if (folder / name).exists()}
    if clashes := sorted(name for name in present if not name.startswith(".")):
        more = f" and {len(clashes) - 3} more" if len(clashes) > 3 else ""
        raise GuiderailError(
            f"{folder} already has {', '.join(clashes[:3])}{more}; nothing was written, so name "
            "another folder"
        )
    if not shutil.which("git"):
        raise GuiderailError("DVC needs git; install it, and run this again")
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if name not in present:
            shutil.copyfile(source / name, folder / name)
        elif name.endswith("ignore"):
            with (folder / name).open("ab") as ignored:
                ignored.write(b"\n" + (source / name).read_bytes())
    (folder / SLURM).symlink_to(Path("profiles", SLURM))
    # It exits with 1 only in a repository that would track the project.
    tracked = ["git", "check-ignore", "--quiet", "Snakefile"]
    if subprocess.run(tracked, cwd=folder, capture_output=True, check=False).returncode != 1:
        subprocess.run(["git", "init", "--quiet"], cwd=folder, check=True)
