import os
import shutil
from pathlib import Path

import pytest

from guiderail.pipeline.upgrade import upgrade_project
from support.project import ROOT, Project, lacking

FOLDER = Path(os.environ.get("GUIDERAIL_RELEASED", ROOT.parent / "shared/released")).absolute()
RELEASES = sorted(path for path in FOLDER.glob("[!.]*") if path.is_dir())


@pytest.fixture(params=RELEASES or [None], ids=lambda path: path.name if path else "none")
def release(request):
    """The folder of what one release left on disk."""
    return request.param or lacking(f"needs the samples of earlier releases in {FOLDER}")


def _copied(folder, to):
    root = shutil.copytree(folder, to, copy_function=shutil.copyfile)
    for below in (root, *filter(Path.is_dir, root.rglob("*"))):
        below.chmod(0o755)  # the samples may be read-only
    return Project(root)


@pytest.fixture
def samples(tmp_path):
    """Copies of the folders of one name, from every release that left one."""

    def copies(name):
        found = [release for release in RELEASES if (release / name).is_dir()]
        copied = [_copied(release / name, tmp_path / release.name) for release in found]
        return copied or lacking(f"needs a release's {name}/ in {FOLDER}")

    return copies


@pytest.fixture
def untouched(release, tmp_path, monkeypatch):
    """A copy of its project, which this process works in."""
    project = _copied(release / "project", tmp_path / "project")
    project.run("git", "init", "-q")
    monkeypatch.chdir(project.root)
    yield project
    project.forget_modules()


@pytest.fixture
def old(untouched):
    """The same, with the files that `guiderail upgrade` writes."""
    upgrade_project()
    return untouched
