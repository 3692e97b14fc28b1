"""Any command as a check: real ruff and real pytest stand for the programs that people have."""

import json

import pytest

from support.environment import PYTHON
from support.programs import use_agent
from support.projects import BAD, GOOD, TESTS

LINTER = ["ruff", "check", "--isolated", "--no-cache", "--select=T201"]
NOISY = "print('old')\n" + GOOD


def table(name, command, **settings):
    lines = [f"{k} = {json.dumps(v)}\n" for k, v in {"command": command, **settings}.items()]
    return "".join([f"[checks.{name}]\n", *lines])


def configure(sample, command, more="", **settings):
    return sample.write({"greenloop.toml": f"{more}\n{table('own', command, **settings)}"})


def test_its_findings_are_placed(sample):
    odd, sarif = "--é $(touch x).py", "--output-format=sarif"
    checks = {
        "lines": ("lines", ["--output-format=concise"]),
        "printed": ("sarif", [sarif]),
        "written": ("sarif", [sarif, "--output-file={report}", "--exit-zero"]),
    }
    tables = (
        table(name, [*LINTER, *options, "{files}"], output=output, files=["*.py"])
        for name, (output, options) in checks.items()
    )
    sample.ages(NOISY).write({odd: "x = 1\nprint(x)\n", "greenloop.toml": "".join(tables)})
    found = {
        (f["source"], f["path"], f["line"], f["code"]) for f in sample.ask("check")["findings"]
    }
    places = ("ages.py", 1), (odd, 2)
    assert found == {(name, path, line, "T201") for name in checks for path, line in places}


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


def sarif_of(run):
    return f"print({json.dumps({'runs': [run]})!r})"


def test_one_that_gives_no_verdict_or_a_doubtful_one_is_no_pass(sample):
    unfinished = sarif_of({"invocations": [{"executionSuccessful": False}], "results": []})
    unknown_level = sarif_of({"results": [{"level": "critical", "message": {"text": "Bad."}}]})
    checks = {
        "silent": ("raise SystemExit('out of luck')", {}, "status 1: out of luck"),
        "cut": ("print('<testsuite')", {"output": "junit"}, "no junit report"),
        "empty": ("print('{}')", {"output": "sarif"}, "no sarif report"),
        "endless": ("import threading; threading.Event().wait()", {"timeout": 0.2}, "out of time"),
        "server": ("print('hello')", {"output": "lsp", "files": ["*.py"]}, "as a language server"),
        "unfinished": (unfinished, {"output": "sarif"}, "did not run successfully"),
        "level": (unknown_level, {"output": "sarif"}, "Bad."),
    }
    tables = (table(name, [PYTHON, "-c", code], **more) for name, (code, more, _) in checks.items())
    result = sample.ages(GOOD).write({"greenloop.toml": "".join(tables)}).ask("check")
    said = {finding["source"]: finding["message"] for finding in result["findings"]}
    assert (result["outcome"], said.keys()) == ("failed", checks.keys())
    for name, (_, _, words) in checks.items():
        assert words in said[name]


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


def test_a_check_that_is_skipped_needs_no_program(sample):
    configure(sample.ages(GOOD), ["no-such-program"], "skip_checks = ['own']")
    assert sample.ask("check")["summary"] == "No findings (all 3 tests)."
