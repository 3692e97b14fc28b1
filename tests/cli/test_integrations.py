"""What other programs use: `verify --against`, annotations, completion, the schema, the hook."""

import json
import os
import shlex
import subprocess
import tomllib
from pathlib import Path

import jsonschema
import pytest
import yaml

from support.programs import need
from support.projects import BAD, FAILING, GOOD, TESTS, Sample

ROOT = Path(__file__).parents[2]


def test_the_working_tree_is_proven_against_a_commit(sample):
    project = Sample(sample.root / "in here").ages()
    project.write({"gone.txt": "x", ".gitignore": "*.log\n"})
    sample.write({"outside.txt": "x"}).commit_all()
    assert "no different from HEAD" in project.ask("verify", "--against", "HEAD")["summary"]

    (project.root / "gone.txt").unlink()
    project.write({"ages.py": "from limits import *\n" + GOOD, "limits.py": "", "a.log": "x"})
    sample.write({"outside.txt": "y"}).git("add", "in here/ages.py")
    status, contents = sample.git("status", "--porcelain"), sample.contents()
    result = project.ask("verify", "--against", "HEAD")
    assert (result["outcome"], result["proof"]["fixed"]) == ("verified", [FAILING])
    assert result["files"] == ["ages.py", "gone.txt", "limits.py"]
    assert (sample.git("status", "--porcelain"), sample.contents()) == (status, contents)

    project.write({"test_ages.py": TESTS.replace("assert is_adult(40)", "pass")})
    sample.git("update-index", "--assume-unchanged", "in here/test_ages.py")
    assert project.ask("verify", "--against", "HEAD")["outcome"] == "rejected"


def test_line_ends_that_git_converts_are_no_change(sample):
    sample.ages().write({".gitattributes": "*.py text eol=crlf\n"}).commit_all()
    for name, text in (("ages.py", GOOD), ("test_ages.py", TESTS)):
        sample.write({name: text.replace("\n", "\r\n").encode()})
    result = sample.ask("verify", "--against", "HEAD")
    assert (result["outcome"], result["files"]) == ("verified", ["ages.py"])
    assert " def is_adult(age):\r\n-" in result["diff"]


@pytest.mark.parametrize("arguments", [["nowhere"], ["HEAD", "--apply"], ["HEAD", "a.diff"]])
def test_against_refuses_what_it_cannot_do(arguments, sample):
    sample.ages().commit_all().ages(GOOD)
    assert sample.cli("verify", "--against", *arguments).status == 2


def test_annotations_name_the_repositorys_path_and_keep_text_as_text(sample, monkeypatch):
    monkeypatch.setenv("GITHUB_WORKSPACE", str(sample.root.parent))
    sample.ages().replace("test_ages.py", "adult(18)", r"adult(18), '5%\n::warning::forged'")
    commands = [x for x in sample.cli("check", "--github").out.split("\n") if x.strip()[:2] == "::"]
    (annotation,) = commands
    start = (
        "::error title=pytest test_ages.py%3A%3Atest_eighteen,file=project/test_ages.py,line=9::"
    )
    assert annotation.startswith(start)
    assert "5%25%0A" in annotation

    unproven = sample.cli("verify", "-", "--github", stdin=sample.diff({"new.py": "x = 1\n"})).out
    assert "::notice title=pytest test_ages.py" in unproven
    assert "::warning title=greenloop%3A unproven::" in unproven


def test_bash_completes_commands_and_flags(sample):
    script = sample.cli("completion", "bash").out

    def complete(*words):
        line = f"COMP_WORDS=({shlex.join(words)}); COMP_CWORD={len(words) - 1}; _shtab_greenloop"
        asked = f'{script}\n{line}; echo "${{COMPREPLY[@]}}"'
        return subprocess.run([need("bash")], input=asked, capture_output=True, text=True).stdout

    assert complete("greenloop", "ve") == "verify\n"
    assert complete("greenloop", "verify", "--ag") == "--against\n"


def test_the_schema_takes_what_greenloop_takes():
    schema = json.loads((ROOT / "docs" / "settings.schema.json").read_text("utf-8"))
    good = "max_iters = 3\n[checks.own]\ncommand = ['make']\noutput = 'junit'\n"
    jsonschema.validate(tomllib.loads(good), schema)
    for bad in ("max_iter = 3", "max_iters = 0", good.replace("junit", "xml")):
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(tomllib.loads(bad), schema)


def test_the_pre_commit_hook_stops_a_failing_commit(sample):
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text("utf-8"))
    script = sample.ages(GOOD).commit_all().root / ".git" / "hooks" / "pre-commit"
    script.write_text(f"#!/bin/sh\nexec {hook['entry']}\n")
    script.chmod(0o755)
    sample.ages(BAD)
    refused = subprocess.run(["git", "commit", "-am", "x"], cwd=sample.root, capture_output=True)
    assert refused.returncode == 1
    assert FAILING in os.fsdecode(refused.stderr)
    sample.ages(GOOD + "\n").git("commit", "-am", "x")


def test_the_workflow_passes_actionlint():
    workflows = list((ROOT / ".github" / "workflows").iterdir())
    done = subprocess.run([need("actionlint"), *workflows], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")
