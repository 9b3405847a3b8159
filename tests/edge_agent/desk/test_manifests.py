import csv
import json
import shutil
import subprocess

import pytest
from typer.testing import CliRunner

from edge_agent import TillsignError, Verifier
from edge_agent.commands.main import new_app
from edge_agent.desk import results
from edge_agent.desk.manifest import read_manifest
from tests.helpers.support import program, run, save, writer
from trainer.corpus.synthetic import synthetic_writer

ODD = "=<script>x</script>"


def manifest(path, rows, header=("customer", "file")):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def table(folder):
    return list(csv.DictReader((folder / "results.csv").read_text("utf-8-sig").splitlines()))


def events(till, name):
    return sum(entry.event == name for entry, _ in till.store.audit.entries())


@pytest.fixture
def tillsign(tmp_path, monkeypatch):
    """In this process, and on one core."""
    for module in ("run", "results"):
        monkeypatch.setattr(f"edge_agent.desk.{module}.cores", lambda: 1)
    return lambda *words: CliRunner().invoke(
        new_app(words[0]), [*map(str, words), "--home", str(tmp_path / "home")]
    )


def test_enrolling_passes_over_bad_customers_and_takes_them_once_mended(tmp_path):
    one, two = (save(tmp_path, writer(n).genuine[:4], f"w{n}-") for n in (1, 2))
    rows = [
        *((ODD, path.name) for path in one[:2]),
        *(("lacking", name) for name in (two[0].name, "missing.csv")),
        *(("mixed", path.name) for path in (*two[:3], one[3])),
        (f" {ODD}", one[2]),
        ("", one[0]),
    ]
    command = "enrol", "--manifest", manifest(tmp_path / "m.csv", rows), "--home", tmp_path / "home"
    assert run("tillsign", *command).returncode == 2
    said = table(tmp_path / "m-enrol")
    assert [row["decision"] == "enrolled" for row in said] == [1, 1, 0, 0, 0, 0, 0, 0, 1, 0]
    assert said[0]["customer"] == f"'{ODD}" and "missing.csv" in said[2]["reasons"]
    sheet = (tmp_path / "m-enrol/sheet.html").read_text()
    assert sheet.count("<svg") == 4 and sheet.count('class="reject"') == 1

    shutil.copy(two[1], tmp_path / "missing.csv")
    assert "2 enrolled, 2 error (1 from an earlier run)" in run("tillsign", *command).stdout
    with Verifier(tmp_path / "home") as till:
        assert {e.record.customer: e.record.references for e in till.store.customers} == {
            ODD: 3,
            "lacking": 2,
        }


def test_an_enrolment_that_the_journal_missed_is_no_conflict(till, tillsign, tmp_path):
    for first, status in ((0, 0), (1, 2)):
        files = save(tmp_path, writer(1).genuine[first : first + 5])
        path = manifest(tmp_path / "m.csv", [("c-17", file) for file in files])
        assert tillsign("enrol", "--manifest", path).exit_code == status
    assert "already enrolled" in table(tmp_path / "m-enrol")[0]["reasons"]


def test_score_says_what_verify_says_and_records_nothing(till, tillsign, tmp_path):
    files = save(tmp_path, [writer(1).genuine[6], writer(2).genuine[0]])
    scored = [tillsign("score", "c-17", *files, "--json") for _ in range(2)]
    assert not events(till, "verify")
    verified = tillsign("verify", "c-17", *files, "--json")
    assert {(r.exit_code, r.stdout) for r in scored} == {(1, verified.stdout)}


def test_every_doubtful_row_is_on_a_sheet(till, tillsign, tmp_path, monkeypatch):
    monkeypatch.setattr(results, "PER_SHEET", 2)
    till.enrol(ODD, writer(2).genuine[:3])
    files = save(tmp_path, writer(1).genuine[6:9])
    rows = [("c-17", files[0]), *((ODD, file) for file in files), ("nobody", files[0])]
    path, out = manifest(tmp_path / "m.csv", rows), tmp_path / "out"
    assert tillsign("score", "--manifest", path, "--out", out).exit_code == 4
    assert [row["decision"] for row in table(out)] == ["accept", *["reject"] * 3, "error"]
    sheets = [(out / name).read_text() for name in ("sheet.html", "sheet-2.html")]
    assert [sheet.count("<svg") for sheet in sheets] == [4, 2]
    assert "<script" not in sheets[0] and "is not enrolled" in sheets[0]

    till.enrol(ODD, writer(1).genuine[:5], replace=True)
    assert "4 accept, 1 error." in tillsign("score", "--manifest", path, "--out", out).stdout
    assert not (out / "sheet-2.html").exists()


def test_a_killed_run_goes_on_and_records_nothing_twice(tmp_path):
    own, home = synthetic_writer(1, genuine=45, forged=0), tmp_path / "home"
    with Verifier(home) as till:
        till.enrol("c", own.genuine[:5])
    files = save(tmp_path, own.genuine[5:])
    rows = [("c", file, f"order {at}") for at, file in enumerate(files)]
    path = manifest(tmp_path / "m.csv", [*rows, rows[-1]], ("customer", "file", "transaction"))
    command = ["verify", "--manifest", str(path), "--json", "--home", str(home)]
    with subprocess.Popen([program("tillsign"), *command], stdout=subprocess.PIPE) as first:
        before = [json.loads(first.stdout.readline()) for _ in range(20)]
        first.kill()
    after = list(map(json.loads, run("tillsign", *command).stdout.splitlines()))
    assert after[:20] == before
    assert ["replay" in line["reasons"][0] for line in after] == [False] * 40 + [True]
    with Verifier(home) as till:
        assert events(till, "verify") == 41
        assert len(till.store.receipts.of_transaction("order 18")) == 1


def test_another_batch_under_the_same_name_gets_no_old_accept(till, tillsign, tmp_path):
    files = save(tmp_path, writer(1).genuine[6:9])
    path = manifest(tmp_path / "m.csv", [("c-17", file) for file in files[:2]])
    assert [tillsign("verify", "--manifest", path).exit_code for _ in range(2)] == [0, 0]
    stricter = tillsign("verify", "--manifest", path, "--forgeries-accepted", 0.001)
    assert "other options" in str(stricter.exception)
    manifest(path, [("c-17", file) for file in files[1:]])
    assert "other rows" in str(tillsign("verify", "--manifest", path).exception)
    assert events(till, "verify") == 2
    assert tillsign("verify", "--manifest", path, "--out", tmp_path / "new").exit_code == 1
    assert "replay" in table(tmp_path / "new")[0]["reasons"]


@pytest.mark.parametrize(
    "data",
    [
        b"customer,file\n007,a b.png\n",
        b'\xef\xbb\xbfCards\r\n\r\nFile name; Note ;Customer ID\r\n"a b.png";x; 007 \r\n;;\r\n',
        "CUSTOMER\tFILE\n007\ta b.png".encode("utf-16"),
    ],
)
def test_a_manifest_is_read_as_people_save_it(data, tmp_path):
    (tmp_path / "m").write_bytes(data)
    assert [row[1:] for row in read_manifest(tmp_path / "m")] == [("007", "a b.png", *[""] * 5)]


def test_a_bad_line_spoils_only_itself(tmp_path):
    lines = [b"customer,file", b'"a,x', b"M\xfcller,x", b"1.23E+15,x", b"Doe, J,x", b"b,x"]
    (tmp_path / "m").write_bytes(b"\n".join(lines))
    assert [bool(row.problem) for row in read_manifest(tmp_path / "m")] == [1, 1, 1, 1, 0]
    (tmp_path / "m").write_bytes(b"a,x\n")
    with pytest.raises(TillsignError, match="header row"):
        read_manifest(tmp_path / "m")
