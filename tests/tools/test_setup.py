"""What a fresh machine meets: its checkout's line ends, the CI script and the declared versions."""

import shutil
import subprocess
import tomllib

import pytest
import yaml
from packaging.requirements import Requirement

from tools.chapters import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
EXTRAS = [line for extra in ("book", "dask", "test") for line in PROJECT["optional-dependencies"][extra]]
REQUIRED = {each.name: each.specifier for each in map(Requirement, [*PROJECT["dependencies"], *EXTRAS])}
CONDA_NAMES = {"matplotlib-base": "matplotlib", "pytorch-cpu": "torch", "python-build": "build"}


def test_every_dependency_has_a_lower_bound():
    assert not [name for name, bounds in REQUIRED.items() if ">=" not in str(bounds)]


def test_both_routes_ask_for_the_same_versions():
    *conda, pip = yaml.safe_load((ROOT / "environment.yml").read_text(encoding="utf-8"))["dependencies"]
    lines = [line.split()[0] for line in [*conda, *pip["pip"]] if line not in ("python=3.12", "pip", "actionlint")]
    asked = {CONDA_NAMES.get(each.name, each.name): each.specifier for each in map(Requirement, lines)}
    assert asked == {name: REQUIRED[name] for name in asked}
    assert asked.keys() >= {Requirement(line).name for line in PROJECT["dependencies"]}


def test_a_checkout_for_windows_has_the_same_bytes(tmp_path):
    names = [".gitattributes", ".ci/run", "Makefile", "postBuild", "tools/make_env.sh", "flatlib/page.py"]
    names += ["flatlib/widgets/common.js", "data/images/SHA256SUMS", "tests/study/format-2/sweep/sweep.csv"]
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / name)
    for command in (["init"], ["add", "."], ["checkout-index", "--all", "--prefix=windows/"]):
        subprocess.run(["git", "-c", "core.autocrlf=true", *command], cwd=tmp_path, check=True, capture_output=True)
    assert not [name for name in names if (tmp_path / "windows" / name).read_bytes() != (ROOT / name).read_bytes()]


@pytest.mark.parametrize(
    ("programs", "setup", "installed"),
    [
        ({}, "", "git npm chromium python3-venv"),
        ({"git": 0, "npm": 0, "chromium": 0, "python3": 1}, "", "python3-venv"),
        ({"git": 0, "npm": 0, "chromium": 0, "python3": 0}, "", ""),
        ({"git": 0, "npm": 0, "chromium": 0, "conda": 0}, "", ""),
        ({"git": 0, "npm": 0, "chromium": 0, "conda": 0}, "pip", "python3-venv"),
    ],
)
def test_ci_installs_what_the_machine_lacks(tmp_path, programs, setup, installed):
    """``programs`` are the stand-ins on PATH, with their exit codes."""
    scripts = {name: f"exit {code}" for name, code in programs.items()}
    scripts |= {"id": "echo 0", "apt-get": 'echo "$*"', "make": 'echo "make $*"'}
    for name, script in scripts.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    for name in ("dirname", "env"):
        (tmp_path / name).symlink_to(shutil.which(name))
    calls = subprocess.check_output([ROOT / ".ci/run"], env={"PATH": str(tmp_path), "SETUP": setup}, text=True)
    assert calls.partition("--no-install-recommends ")[2].partition("\n")[0] == installed
    assert calls.endswith("make test\n")
