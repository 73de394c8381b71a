"""What an installer is told."""

import re
import tomllib
from importlib import metadata

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from ruamel.yaml import YAML

from guiderail.io.files import yaml_text
from support.project import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
REQUIRED = [Requirement(line) for line in PROJECT["dependencies"]]


def test_no_requirement_is_an_address_which_pypi_would_refuse():
    extras = [line for lines in PROJECT["optional-dependencies"].values() for line in lines]
    assert not [line for line in (*PROJECT["dependencies"], *extras) if Requirement(line).url]


def test_no_pinned_package_was_compiled_on_this_machine():
    """A wheel from an index is tagged `manylinux`, and one that was built here `linux`."""
    pinned = set(re.findall(r"^[\w-]+", (ROOT / "constraints.txt").read_text(), re.M))
    compiled = [
        package.name
        for package in metadata.distributions()
        if re.search(r"^Tag: .*-linux_", package.read_text("WHEEL") or "", re.M)
    ]
    assert pinned.isdisjoint(map(canonicalize_name, compiled))
    assert "ruamel-yaml-clibz" not in pinned


@pytest.mark.parametrize("python", ["3.11.0", "3.12.0"])
def test_every_pin_installs_on_the_oldest_python_that_we_accept(python):
    """Debian 12 has 3.11.2, and some packages ask for a later patch release."""
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    pins = {
        pin.name: pin.specifier
        for pin in map(Requirement, lines)
        if not pin.marker or pin.marker.evaluate({"python_full_version": python})
    }
    too_new = [
        package.name
        for package in metadata.distributions()
        if package.version in pins.get(canonicalize_name(package.name), ())
        and python not in SpecifierSet(package.metadata.get("Requires-Python", ""))
    ]
    assert not too_new


def test_pyyaml_is_declared():
    assert "pyyaml" in {requirement.name for requirement in REQUIRED}


def test_generated_yaml_reads_the_same_as_yaml_1_1_and_1_2():
    texts = ["12e3", "089", "0o17", "1_000", "off", "1:30", "null", "2026-01-01", "é: #", ""]
    value = {"texts": texts, "numbers": [1e-5, 1e22, 3, 0.5], "b": None, "a": True}
    text = yaml_text(value)
    assert yaml.safe_load(text) == YAML(typ="safe").load(text) == value
    assert list(yaml.safe_load(text)) == list(value)
