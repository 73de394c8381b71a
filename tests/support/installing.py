"""Packages as pip leaves them, in a site-packages of the test's own."""

import base64
import hashlib
import shutil
import sys


def install(project, name, version, files, requires=()):
    site = project.root.parent / "site-packages"
    for old in site.glob(f"{name}-*"):
        shutil.rmtree(old)
    record = ""
    for file, text in files.items():
        project.write(site / file, text)
        digest = base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest()).decode()
        record += f"{file},sha256={digest.rstrip('=')},{len(text)}\n"
    about = site / f"{name}-{version}.dist-info"
    needs = "".join(f"Requires-Dist: {other}\n" for other in requires)
    project.write(about / "METADATA", f"Name: {name}\nVersion: {version}\n{needs}")
    project.write(about / "RECORD", f"{record}{about.name}/RECORD,,\n")
    sys.path.insert(0, str(site))
