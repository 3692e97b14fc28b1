"""Any command as a check: real ruff and real pytest stand for the programs that people have."""

import json

import pytest

from support.environment import PYTHON
from support.programs import use_agent
from support.projects import BAD, GOOD, TESTS

LINTER = ["ruff", "check", "--isolated", "--no-cache", "--select=T201"]
NOISY = "print('old')\n" + GOOD


def configure(sample, command, more="", **settings):
    lines = [f"{k} = {json.dumps(v)}" for k, v in {"command": command, **settings}.items()]
    return sample.write({"greenloop.toml": f"{more}\n[checks.own]\n" + "\n".join(lines)})


@pytest.mark.parametrize(
    ("output", "options"),
    [
        ("lines", ["--output-format=concise"]),
        ("sarif", ["--output-format=sarif"]),
        ("sarif", ["--output-format=sarif", "--output-file={report}", "--exit-zero"]),
    ],
)
def test_its_findings_are_placed(output, options, sample):
    odd = "--é $(touch x).py"
    sample.ages(NOISY).write({odd: "x = 1\nprint(x)\n"})
    configure(sample, [*LINTER, *options, "{files}"], output=output, files=["*.py"])
    found = {
        (f["source"], f["path"], f["line"], f["code"]) for f in sample.ask("check")["findings"]
    }
    assert found == {("own", "ages.py", 1, "T201"), ("own", odd, 2, "T201")}


def test_an_old_finding_of_its_may_move_and_a_new_one_fails_a_patch(sample):
    configure(sample.ages(NOISY), [*LINTER, "--output-format=concise"])
    moved = sample.verify({"ages.py": "# Ages.\n" + NOISY.replace(">= 18", "> 17")})
    assert moved["outcome"] == "verified"
    worse = sample.verify({"ages.py": NOISY + "print('new')\n"})
    assert (worse["outcome"], worse["findings"][0]["line"]) == ("failed", 4)


def junit(sample, source):
    command = [PYTHON, "-m", "pytest", "--junitxml={report}"]
    return configure(sample.ages(source), command, "skip_checks = ['pytest']", output="junit")


def test_junit_tests_are_credited_blamed_and_counted(sample):
    checked = junit(sample, BAD).ask("check")
    assert checked["summary"] == "1 test failing (own, 3 tests)."
    assert (checked["findings"][0]["path"], checked["findings"][0]["line"]) == ("test_ages.py", 9)
    fixed = sample.verify({"ages.py": GOOD})
    assert (fixed["outcome"], fixed["proof"]["fixed"]) == ("verified", ["test_ages::test_eighteen"])
    assert sample.verify({"ages.py": GOOD.replace("18", "17")})["outcome"] == "failed"
    assert sample.verify({"ages.py": BAD.replace("age > 18", "18 < age")})["outcome"] == "unproven"


async def test_a_check_that_is_denied_a_server_is_neither_red_nor_old(sample, servers, editors):
    stored = f"""
def test_stored():
    __import__("socket").create_connection(("127.0.0.1", {servers.port}))
    assert not is_adult(17.5)
"""
    junit(sample, BAD).write({"test_ages.py": TESTS + stored})
    patch = {"ages.py": BAD.replace("18", "17")}
    result = sample.verify(patch)
    assert (result["outcome"], "grant network" in result["summary"]) == ("blocked", True)
    verdict = await (await editors(sample.root)).finish("check")
    assert (verdict["outcome"], verdict["findings"], servers.have_heard()) == ("blocked", [], [])
    sample.cli("grant", "network")
    assert sample.verify(patch)["outcome"] == "failed"


def test_a_target_that_is_skipped_or_never_reached_is_not_fixed(sample, home):
    junit(sample, BAD)
    sample.replace("test_ages.py", "def test_e", "@mark.skipif('ages.OFF')\ndef test_e")
    sample.replace("test_ages.py", "from ages", "from pytest import mark\nimport ages\nfrom ages")
    sample.write({"ages.py": "OFF = False\n" + BAD})
    use_agent(home, "advance('ages.py', 'False', 'True', '1 / 0', 'not 0')")
    skipped, broken, _ = sample.ask("fix", "--executor", "mine")["attempts"]
    assert (skipped["verdict"], broken["verdict"]) == ("failure", "failure")
    assert "now skipped or gone" in skipped["reason"]


def test_a_flaky_junit_test_is_no_evidence(sample, outside):
    counter = outside / "runs"
    flaky = f"""
def test_by_turns():
    with open({str(counter)!r}, "a") as file:
        file.write(".")
        assert file.tell() == 2
"""
    junit(sample, GOOD).write({"test_ages.py": TESTS + flaky})
    result = sample.verify({"ages.py": GOOD.replace("age >= 18", "18 <= age")})
    assert (result["outcome"], result["proof"]["flaky"]) == (
        "unproven",
        ["test_ages::test_by_turns"],
    )


@pytest.mark.parametrize(
    ("script", "settings", "words"),
    [
        ("raise SystemExit('out of luck')", {}, "status 1: out of luck"),
        ("print('<testsuite')", {"output": "junit"}, "no junit report"),
        ("print('{}')", {"output": "sarif"}, "no sarif report"),
        ("import threading; threading.Event().wait()", {"timeout": 1}, "out of time"),
        ("print('hello')", {"output": "lsp", "files": ["*.py"]}, "as a language server"),
    ],
)
def test_one_that_gives_no_verdict_is_no_pass(script, settings, words, sample):
    result = configure(sample.ages(GOOD), [PYTHON, "-c", script], **settings).ask("check")
    assert result["outcome"] == "failed"
    assert words in result["findings"][0]["message"]


@pytest.mark.parametrize(
    ("command", "settings", "words"),
    [
        (["no-such-program"], {}, "needs no-such-program"),
        (["ruff"], {"cwd": ".."}, "is no folder of the workspace"),
        (["ruff"], {"output": "xml"}, "checks.own.output"),
        (["ruff"], {"fils": ["*"]}, "Did you mean files?"),
    ],
)
def test_a_wrong_setting_is_an_error_that_says_so(command, settings, words, sample):
    result = configure(sample.ages(GOOD), command, **settings).ask("check")
    assert result["outcome"] == "error"
    assert words in result["summary"]


def test_a_script_that_only_fails_or_passes_is_a_check_and_may_not_be_edited(sample, home):
    script = "import ages\nassert ages.is_adult(18)\n"
    configure(sample.write({"ages.py": BAD, "smoke.py": script}), [PYTHON, "smoke.py"])
    script = "advance('smoke.py', '18', '19', '18')\nif number: edit('ages.py', '>', '>=')"
    use_agent(home, script)
    result = sample.ask("fix", "--executor", "mine")
    assert "changes the check own itself" in result["attempts"][0]["reason"]
    assert (result["outcome"], result["files"]) == ("verified", ["ages.py"])


@pytest.mark.parametrize(
    "run",
    [
        {"invocations": [{"executionSuccessful": False}], "results": []},
        {"results": [{"level": "critical", "message": {"text": "Bad."}}]},
    ],
    ids=["it did not finish", "a level that we do not know"],
)
def test_a_doubtful_sarif_report_is_no_pass(sample, run):
    sample.ages(GOOD).write({"report.json": json.dumps({"runs": [run]})})
    command = [PYTHON, "-c", "print(open('report.json').read())"]
    result = configure(sample, command, output="sarif").ask("check")
    assert (result["outcome"], result["findings"][0]["source"]) == ("failed", "own")


def test_a_check_that_is_skipped_needs_no_program(sample):
    configure(sample.ages(GOOD), ["no-such-program"], "skip_checks = ['own']")
    assert sample.ask("check")["summary"] == "No findings (all 3 tests)."
