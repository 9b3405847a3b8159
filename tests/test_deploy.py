import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.helpers.support import ROOT, eventually, require


@pytest.mark.parametrize("unit", sorted((ROOT / "deploy/systemd").iterdir()), ids=lambda p: p.stem)
def test_a_unit_is_valid_and_hardened(tmp_path, unit):
    require(shutil.which("systemd-analyze"), "systemd-analyze")
    here = unit.read_text().replace("/opt/tillsign/bin", str(Path(sys.executable).parent))
    (copy := tmp_path / unit.name).write_text(here)
    verified = subprocess.run(["systemd-analyze", "verify", copy], capture_output=True, text=True)
    assert (verified.returncode, unit.name in verified.stderr) == (0, False), verified.stderr
    exposure = ["systemd-analyze", "security", "--offline=true", "--threshold=25", copy]
    assert subprocess.run(exposure, capture_output=True).returncode == 0


def test_the_slim_install_has_the_versions_that_are_tested():
    slim, tested = (
        {line for line in (ROOT / name).read_text().lower().splitlines() if "==" in line}
        for name in ("deploy/slim.txt", "constraints.txt")
    )
    assert {line.replace("onnxruntime", "onnxruntime-gpu") for line in slim} <= tested


def container_sources(folder):
    """What the Containerfile copies, which has no git history."""
    allowed = (ROOT / ".dockerignore").read_text().split()
    for line in (ROOT / "deploy/Containerfile").read_text().splitlines():
        if line.startswith("COPY "):
            *sources, place = line.split()[1:]
            (place := folder / place.removeprefix("/source/")).mkdir(parents=True, exist_ok=True)
            for source in sources:
                assert f"!{source}" in allowed
                if (ROOT / source).is_dir():
                    shutil.copytree(ROOT / source, place, dirs_exist_ok=True)
                else:
                    shutil.copy(ROOT / source, place)
    return folder


def version_of(sources):
    command = [sys.executable, "-m", "hatchling", "version"]
    return subprocess.check_output(command, cwd=sources, text=True)


def test_the_same_sources_have_the_same_version_and_no_others_do(tmp_path):
    copy = container_sources(tmp_path)
    shutil.rmtree(copy / "broker/__pycache__", ignore_errors=True)
    versions = {version_of(ROOT), version_of(copy)}
    assert len(versions) == 1
    for name in (
        "edge_agent/errors.py",
        "edge_agent/release/starter-pen.tillsign",
        "edge_agent/release/synthetic-pen.tillsign",
    ):
        (copy / name).write_bytes((copy / name).read_bytes() + b"\n")
        versions.add(version_of(copy))
    assert len(versions) == 4


def wheelhouse(folder, version, main=None):
    """Adds a small wheel whose `tillsign` prints its version, as if copied over the last one."""
    folder.mkdir(exist_ok=True)
    info = f"tillsign-{version}.dist-info"
    files = {
        "till.py": f"import os, pathlib, time\ndef main(): {main or f'print({version!r})'}",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: tillsign\nVersion: {version}\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": "[console_scripts]\ntillsign = till:main\n",
        f"{info}/RECORD": "",
    }
    with zipfile.ZipFile(wheel := folder / f"tillsign-{version}-py3-none-any.whl", "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    (folder / "wheels.txt").write_text(f"{wheel.name}\n")
    shutil.copy(ROOT / "deploy/install-slim", folder)
    return wheel


def installer(folder, target):
    return subprocess.Popen(
        [folder / "install-slim", target],
        env=os.environ | {"PYTHON": sys.executable},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )


def test_an_upgrade_takes_effect_and_one_that_is_killed_changes_nothing(tmp_path):
    folder, target, reached = tmp_path / "the wheels", tmp_path / "till", tmp_path / "reached"
    # As version 0.1.0 was installed: straight into the target.
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", target], check=True)
    pip = [sys.executable, "-m", "pip", "--python", target / "bin/python", "install", "--no-index"]
    subprocess.run([*pip, wheelhouse(folder, "0.1.0")], check=True)

    def installed():
        return subprocess.check_output([target / "bin/tillsign"], text=True).strip()

    wheelhouse(folder, "0.2.0+f", f"pathlib.Path({str(reached)!r}).touch(); time.sleep(60)")
    with installer(folder, target) as killed:
        eventually(reached.exists)
        os.killpg(killed.pid, 9)
    assert installed() == "0.1.0"

    wheelhouse(folder, "0.2.0+a")
    assert "version 0.2.0+a" in installer(folder, target).communicate()[0]
    assert (installed(), len(list(target.glob("build-*")))) == ("0.2.0+a", 1)
    subprocess.run([target / "bin/python", "-c", "import till"], check=True)


def test_the_installer_refuses_half_a_copy_and_a_folder_with_other_things(tmp_path):
    wheel = wheelhouse(tmp_path / "wheels", "0.2.0")
    (other := tmp_path / "usr/bin").mkdir(parents=True)
    assert "holds more than" in installer(wheel.parent, other.parent).communicate()[0]
    wheel.unlink()
    assert f"{wheel.name} is missing" in installer(wheel.parent, tmp_path / "new").communicate()[0]
    assert (list(other.parent.iterdir()), list((tmp_path / "new").iterdir())) == ([other], [])
