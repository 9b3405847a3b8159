import json

import pytest

from tests.helpers.support import run, save, writer

OWN = writer(1)


@pytest.fixture
def tillsign(till):
    return lambda *arguments: run("tillsign", *arguments, "--home", till.home)


def test_enrol_verify_list_and_erase(tmp_path, tillsign, starter):
    *references, query = save(tmp_path, writer(2).genuine[:6])
    assert tillsign("enrol", "new", *references, "--allow-training").returncode == 0
    assert "already enrolled" in tillsign("enrol", "new", *references).stderr

    verified = tillsign("verify", "new", query, "--json")
    line = json.loads(verified.stdout)
    assert (verified.returncode, verified.stderr) == (0, "")
    assert list(line) == ["file", "customer", "decision", "score", "reasons", "model"]
    assert (line["file"], line["decision"], line["model"]) == (str(query), "accept", starter.name)

    assert tillsign("consent", "new", "--withdraw-training").returncode == 0
    listed = json.loads(tillsign("customers", "--json").stdout.splitlines()[1])
    assert (listed["customer"], listed["allow_training"]) == ("new", False)
    assert listed["verdicts"] == {"accept": 1, "review": 0, "reject": 0}

    assert tillsign("erase", "new").returncode == 2
    assert tillsign("erase", "new", "--yes").returncode == 0
    assert tillsign("verify", "new", query).returncode == 4


def test_the_exit_status_is_that_of_the_gravest_file(tmp_path, tillsign):
    genuine, stranger = save(tmp_path, [OWN.genuine[14], writer(2).genuine[0]])
    unsure = "--forgeries-accepted", "0.0001", "--genuine-rejected", "0.0001"
    assert tillsign("verify", "c-17", genuine, *unsure).returncode == 3
    assert tillsign("verify", "c-17", stranger, genuine, *unsure[:2]).returncode == 1
    mixed = tillsign("verify", "c-17", tmp_path / "gone", stranger, "--json")
    assert mixed.returncode == 2
    assert [json.loads(line).get("decision") for line in mixed.stdout.splitlines()] == [
        None,
        "reject",
    ]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--model", __file__], "not a model release"),
        (["--format", "png"], "no format 'png'"),
        (["--forgeries-accepted", "5"], "must be a fraction"),
    ],
)
def test_failures_exit_with_2_and_say_why(tmp_path, tillsign, options, cause):
    result = tillsign("verify", "c-17", *save(tmp_path, OWN.genuine[7:8]), *options)
    assert (result.returncode, result.stdout) == (2, "")
    assert cause in result.stderr


def test_inspect_shows_what_is_too_small_to_verify(tmp_path):
    (tmp_path / "dot").write_text("2\n7 9 0 0\n7 8 10 1\n")
    shown = json.loads(run("tillsign", "inspect", tmp_path / "dot", "--json").stdout)
    assert shown["strokes"] == [[[7, 9], [7, 8]]]
    facts = [shown[key] for key in ("kind", "format", "has_time", "has_pressure")]
    assert facts == ["pen", "svc2004", True, False]
    assert "too few points" in shown["problem"]


def test_status_names_the_device_and_the_licence(tillsign):
    status = json.loads(tillsign("status", "--json", "--device", "cpu").stdout)
    assert (status["device"], status["customers"]) == ("cpu", 1)
    assert "no commercial licence" in status["pen"]["warnings"][0]
