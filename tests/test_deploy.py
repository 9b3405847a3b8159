import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers.support import ROOT, require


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
