"""What counts as ignored. git is the oracle."""

import subprocess

import pytest

from greenloop.workspace.ignore import IgnoreRules
from support.projects import Sample

PATHS = [
    "a.log",
    "keep.log",
    "a.tmp",
    "a.bak",
    "a.py",
    "out/",
    "out/a.py",
    "deep/out/",
    "deep/a.log",
]


@pytest.fixture(autouse=True)
def user_config(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    return Sample(tmp_path / "config")


def ignored_by_git(root):
    command = ["git", "check-ignore", *PATHS]
    return subprocess.run(command, cwd=root, capture_output=True, text=True).stdout.split()


@pytest.mark.parametrize(
    "files",
    [
        {".gitignore": "*.log\n"},
        {".gitignore": "/packages/app/out/\n/a.py\n"},
        {".gitignore": "*.log\n", "packages/.gitignore": "!keep.log\napp/a.tmp\n"},
        {".gitignore": "*.log\n", "packages/app/.gitignore": "!keep.log\n"},
        {".gitignore": b"\xef\xbb\xbf*.log\r\n*.tmp\r\n"},
        {".git/info/exclude": "*.bak\n*.log\n", ".gitignore": "!keep.log\n"},
    ],
)
def test_the_rules_above_the_workspace_hold_in_it(sample, files):
    sample.write({"packages/app/a.py": ""}).commit_all().write(files)
    root = sample.root / "packages" / "app"
    assert ignored_by_git(root)
    assert list(filter(IgnoreRules(root).is_ignored, PATHS)) == ignored_by_git(root)


@pytest.mark.parametrize("named", [False, True], ids=["in the usual place", "core.excludesFile"])
def test_the_users_own_excludes_hold(sample, user_config, named):
    sample.write({"a.py": "", ".gitignore": "!keep.log\n"}).commit_all()
    user_config.write({"mine" if named else "git/ignore": "*.log\n"})
    if named:
        sample.git("config", "--global", "core.excludesFile", str(user_config.root / "mine"))
    assert ignored_by_git(sample.root) == ["a.log", "deep/a.log"]
    assert list(filter(IgnoreRules(sample.root).is_ignored, PATHS)) == ["a.log", "deep/a.log"]


def test_a_workspace_below_a_home_folder_that_ignores_everything_is_not_ignored(sample):
    sample.write({"dotfile": ""}).commit_all().write({".gitignore": "*\n"})
    root = Sample(sample.root / "app").root
    assert not any(map(IgnoreRules(root).is_ignored, PATHS))
