import os
import shutil
import sys
from pathlib import Path

import pytest

from support.project import ROOT, Project, lacking

FOLDER = Path(os.environ.get("GUIDERAIL_RELEASED", ROOT.parent / "shared/released")).absolute()
RELEASES = sorted(path for path in FOLDER.glob("[!.]*") if path.is_dir())


@pytest.fixture(params=RELEASES or [None], ids=lambda path: path.name if path else "none")
def release(request):
    """The folder of what one release left on disk."""
    return request.param or lacking(f"needs the samples of earlier releases in {FOLDER}")


@pytest.fixture
def old(release, tmp_path, monkeypatch):
    """A copy of its project, which this process works in."""
    root = shutil.copytree(release / "project", tmp_path / "project", copy_function=shutil.copyfile)
    for folder in (root, *filter(Path.is_dir, root.rglob("*"))):
        folder.chmod(0o755)  # the samples may be read-only
    project = Project(root)
    project.run("git", "init", "-q")
    monkeypatch.chdir(root)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield project
    project.forget_modules()
