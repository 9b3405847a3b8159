"""The product as a user gets it: from a wheel, outside the checkout, with no extras."""

import json
import subprocess
import sys
import sysconfig
import zipfile
from importlib.metadata import distribution
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from tests.helpers.support import ROOT, corpus_path

pytestmark = pytest.mark.xdist_group("installed")


def base_dependencies(name, extras=(), found=None):
    found = {} if found is None else found
    for requirement in map(Requirement, distribution(name).requires or []):
        marker = requirement.marker
        if not marker or any(marker.evaluate({"extra": extra}) for extra in ("", *extras)):
            found[requirement.name] = distribution(requirement.name)
            base_dependencies(requirement.name, requirement.extras, found)
    return found


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """Runs a command in a new environment. Its dependencies are links, which saves a download."""
    folder = tmp_path_factory.mktemp("installed")
    environment = folder / "environment"
    for command in (
        ["build", "--wheel", "--no-isolation", "--outdir", folder, ROOT],
        ["venv", "--without-pip", environment],
    ):
        subprocess.run([sys.executable, "-m", *command], check=True, capture_output=True)
    pip = [sys.executable, "-m", "pip", "--python", environment / "bin/python"]
    subprocess.run([*pip, "install", "--no-deps", *folder.glob("*.whl")], check=True)
    packages = Path(sysconfig.get_path("purelib", vars={"base": environment}))
    for package in base_dependencies("tillsign").values():
        for top in {file.parts[0] for file in package.files} - {"..", "__pycache__"}:
            if not (packages / top).exists():
                (packages / top).symlink_to(package.locate_file(top))

    def run(name, *arguments):
        command = [environment / "bin" / name, *arguments]
        return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)

    assert "No module named 'torch'" in run("python", "-c", "import torch").stderr
    return run


def test_a_real_signature_is_accepted_and_someone_elses_refused(tmp_path, installed):
    names = [f"Task2/U1S{n}.TXT" for n in (1, 2, 3, 4, 5, 12)] + ["Task2/U2S1.TXT"]
    with zipfile.ZipFile(corpus_path("svc2004-task2.zip")) as archive:
        *references, later, stranger = (archive.extract(name, tmp_path) for name in names)
    home = "--home", tmp_path / "home"
    assert installed("tillsign", "enrol", "c", *references, *home).returncode == 0
    result = installed("tillsign", "verify", "c", later, stranger, "--json", *home)
    assert [json.loads(line)["decision"] for line in result.stdout.splitlines()] == [
        "accept",
        "reject",
    ]


def test_the_demo_needs_no_extra(tmp_path, installed):
    result = installed("tillsign-trainer", "demo", "--out", tmp_path)
    assert (result.returncode, result.stderr) == (0, "")
    decisions = dict(line.split()[:2] for line in result.stdout.splitlines()[1:4])
    assert decisions == {"genuine": "accept", "imitation": "reject", "stranger": "reject"}
    assert "3 updates" in result.stdout
    assert "paid at till-2: accept" in result.stdout
    assert (tmp_path / "demo.html").read_text().count("<svg") == 9


def test_a_missing_extra_is_named(installed):
    result = installed("tillsign-trainer", "train", "--corpus", "anything")
    assert result.returncode == 2
    assert 'pip install ".[train]"' in result.stderr
