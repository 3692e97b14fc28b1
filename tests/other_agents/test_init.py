"""`greenloop init`: what it writes, that the rest stays, and that what it writes works."""

import itertools
import json
import random
import shutil
import subprocess
import tomllib

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from greenloop.cli.init.command import edit_settings
from greenloop.cli.init.settings_files import HooksFile
from support.layout import layout_of
from support.programs import need
from support.projects import BAD, FAILING, GOOD, Sample

CLAUDE = """{
\t"permissions": {"allow": ["Bash(ls)"]},
\t"hooks": {
\t\t"Stop": [
\t\t\t{"hooks": [{"type": "command", "command": "say fertig ✓"}]}
\t\t]
\t}
}
"""
SERVERS = """// Mine.
{
  "servers": {
    "other": {"url": "http://localhost/a//b"}, // Keep this.
  },
}"""
PRE_COMMIT = """\
repos:
-   repo: local  # Mine.
    hooks:
    -   id: other
        exclude: |
            ^docs/

# The end.
fail_fast: true
"""
EXISTING = {
    "claude": {".claude/settings.json": b"\xef\xbb\xbf" + CLAUDE.replace("\n", "\r\n").encode()},
    "codex": {".codex/config.toml": "model = 'x'  # Mine.\n\n[mcp_servers.other]\ncommand = 'o'\n"},
    "cursor": {".cursor/hooks.json": '{\n  "version": 1,\n  "hooks": {\n    "other": []\n  }\n}\n'},
    "vscode": {".vscode/mcp.json": SERVERS},
    "pre-commit": {".pre-commit-config.yaml": PRE_COMMIT},
    "github": {},
}


@pytest.mark.parametrize("target", EXISTING)
def test_it_is_added_once_and_removed_without_a_trace(target, sample):
    before = sample.write(EXISTING[target]).contents()
    shown = sample.cli("init", target, "--dry-run").out
    assert ("+++ b/" in shown, sample.contents()) == (True, before)
    files = sample.ask("init", target)["files"]
    after = sample.contents()
    assert {name for name in after if after[name] != before.get(name)} == set(files) != set()
    for name in files:
        text = after[name].decode("utf-8-sig")
        if name != ".vscode/mcp.json":
            parse = {"json": json.loads, "toml": tomllib.loads}.get(name[-4:], yaml.safe_load)
            assert "greenloop" in str(parse(text))
        assert text.count("\r\n") in (0, text.count("\n"))
    assert (sample.ask("init", target)["files"], sample.contents()) == ([], after)
    sample.cli("init", target, "--remove")
    assert sample.contents() == before


# By a file's suffix. The user edits `mine` while greenloop is set up.
ORIGINALS = {
    "json": [
        *("", "\n", "{}", "{ }\n", "{\n}\n", "// mine\n{}\n", '{"mine":1}'),
        '{\n\t"mine": 1,\n\t"hooks": {},\n\t"servers": {},\n\t"mcpServers": { }\n}\n',
        '{"hooks": {"Stop": [], "stop": []}, "mine": 1}',
        '{\n  "a": "mine",\n  "hooks": {\n  }, /* More. */\n}\n\n',
    ],
    "toml": ["", "\n", "# mine", "a = 'mine'", "a = 'mine'\n\n\n", "# mine\n[mcp_servers]\n"],
    "yaml": [
        *("", "# mine", "repos:\n", "repos: []\n", "# mine\nrepos: []\nfail_fast: true\n"),
        *("a: mine\n", "repos:\n- repo: mine\n  hooks: []"),
    ],
    "yml": [""],
}
SPELLINGS = [
    lambda text: text.encode(),
    lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    lambda text: text.replace("\n", "\r\n", 1).encode(),
]


@pytest.mark.parametrize("target", EXISTING)
def test_removal_gives_back_bytes_modes_and_folders_and_keeps_edits(target, sample):
    def edit():
        for name, data in sample.contents().items():
            (sample.root / name).write_bytes(data.replace(b"mine", b"still_my_own"))

    def run(removes=False, is_a_dry_run=False):
        return edit_settings(target, sample.root, removes, is_a_dry_run)[0].paths

    names, chance = run(is_a_dry_run=True), random.Random(1)
    for turn, is_edited in itertools.product(range(12), (False, True)):
        shutil.rmtree(sample.root)
        sample.root.mkdir()
        for name in names if turn else ():
            file, texts = sample.root / name, ORIGINALS[name.rpartition(".")[2]]
            file.parent.mkdir(0o750, parents=True, exist_ok=True)
            if turn > 1:  # At first there is no folder, and then an empty one.
                file.write_bytes(chance.choice(SPELLINGS)(texts[turn % len(texts)]))
                file.chmod(chance.choice([0o600, 0o654, 0o750]))
        expected = layout_of(sample.root)
        run()
        assert layout_of(sample.root) != expected
        if is_edited:
            edit()
            for name, (mode, data) in expected.items():
                expected[name] = mode, data and data.replace(b"mine", b"still_my_own")
        run(removes=True)
        assert layout_of(sample.root) == expected


@pytest.mark.parametrize("has_a_record", [True, False])
def test_removal_keeps_what_was_added_beside_ours_and_needs_no_record(has_a_record, sample, home):
    sample.write({".cursor/hooks.json": "{}\n"} if has_a_record else {})
    sample.cli("init", "cursor")
    file = sample.root / ".cursor/hooks.json"
    settings = json.loads(file.read_text())
    settings["hooks"]["stop"].append({"command": "say done"})
    file.write_text(json.dumps(settings))
    if not has_a_record:  # It is so for whoever clones the project.
        shutil.rmtree(home / "data" / "init")
    sample.cli("init", "cursor", "--remove")
    assert [*sample.contents()] == [".cursor/hooks.json"]
    assert json.loads(file.read_text()) == {
        "version": 1,
        "hooks": {"stop": [{"command": "say done"}]},
    }


@pytest.mark.parametrize("order", [("claude", "vscode"), ("vscode", "claude")])
def test_the_server_that_two_agents_share_stays_until_both_are_taken_out(order, sample):
    for target in order:
        sample.cli("init", target)
    sample.cli("init", order[0], "--remove")
    assert b"greenloop" in sample.contents()[".mcp.json"]
    sample.cli("init", order[1], "--remove")
    assert sample.contents() == {}


@pytest.mark.parametrize("theirs", ["mcp_servers.o.url = 'u'", "mcp_servers = {o = {url = 'u'}}"])
def test_codex_keeps_the_keys_that_follow_its_servers(theirs, sample):
    sample.write({".codex/config.toml": f"{theirs}\nmodel = 'x'\n"}).cli("init", "codex")
    config = tomllib.loads((sample.root / ".codex/config.toml").read_text())
    assert (config["model"], [*config["mcp_servers"]]) == ("x", ["o", "greenloop"])


@pytest.mark.parametrize("content", ['{"mcpServers": []}', '{"a": 1 "b": 2}', "[]", "{"])
def test_a_file_that_cannot_be_merged_stops_it_all(content, sample):
    before = sample.write({".mcp.json": content}).contents()
    ran = sample.cli("init", "claude")
    assert (ran.status, ".mcp.json" in ran.err, sample.contents()) == (2, True, before)


VALUES = st.recursive(
    st.none() | st.integers() | st.text(max_size=5) | st.sampled_from(["//", "/*", '"', ",}"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=5,
)


@given(VALUES, st.lists(VALUES, min_size=1, max_size=3), st.sampled_from([None, 2, "\t"]))
def test_any_json_keeps_all_that_it_had(other, theirs, indent):
    ours = {"command": "greenloop hook"}
    file = HooksFile("hooks.json", {"Stop": ours, "Start": ours})
    text = json.dumps({"hooks": {"Stop": theirs}, "other": other}, indent=indent)
    merged = file.with_ours(text)
    assert json.loads(merged) == {
        "hooks": {"Stop": [*theirs, ours], "Start": [ours]},
        "other": other,
    }
    assert file.without_ours(merged) == text


def test_pre_commit_judges_what_is_staged_and_forgives_what_is_old(sample, tmp_path, monkeypatch):
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path / "pre-commit"))
    project = Sample(sample.root / "in here").ages(GOOD)
    project.write(
        {"ruff.toml": "", "test_old.py": "import os\n\n\ndef test_old():\n    assert 0\n"}
    )
    sample.commit_all()
    project.cli("init", "pre-commit")
    sample.commit_all()
    subprocess.run([need("pre-commit"), "install"], cwd=sample.root, check=True)

    project.ages(BAD).git("add", "ages.py")
    project.ages(GOOD)
    refused = subprocess.run(["git", "commit", "-m", "x"], cwd=sample.root, capture_output=True)
    assert (refused.returncode, FAILING in refused.stderr.decode()) == (1, True)
    project.ages(GOOD.replace(">= 18", "> 17")).git("commit", "-qam", "The same")
    sample.git("commit", "--amend", "-m", "Nothing is staged")


def test_the_workflow_is_valid_and_writes_the_proof_as_its_summary(sample, tmp_path, monkeypatch):
    sample.ages().commit_all().cli("init", "github")
    workflow = sample.root / ".github" / "workflows" / "greenloop.yml"
    subprocess.run([need("actionlint"), workflow], cwd=sample.root, check=True)
    last_step = yaml.safe_load(workflow.read_text())["jobs"]["proof"]["steps"][-1]["run"]
    summary = tmp_path / "summary.md"
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(summary))
    sample.ages(GOOD).commit_all()
    assert sample.cli(*last_step.split()[1:]).status == 0
    assert summary.read_text().startswith("## greenloop: verified\n")
    assert "- Changed lines that a passing test ran: ages.py:2." in summary.read_text()

    sample.ages("def is_adult(age):\n    raise OSError('<img src=x>')\n").commit_all()
    assert sample.cli(*last_step.split()[1:]).status == 1
    assert ("## greenloop: failed" in summary.read_text(), " <img" in summary.read_text()) == (
        True,
        False,
    )
