"""The warm process that the editor, the terminal, MCP and the hook share."""

import asyncio
import os
import shutil
import signal
import time
from pathlib import Path

import pytest

import greenloop
from support.agents import edited, send
from support.mcp_client import tools
from support.processes import daemons_of, status
from support.projects import BAD, FAILING, GOOD, GREENLOOP, Sample

pytestmark = pytest.mark.settings(behaviour_seconds=0)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def failing(verdict):
    return [each["id"] for each in verdict["findings"]]


async def test_the_hook_and_the_tools_share_a_private_daemon_that_is_replaced_unseen(sample, home):
    send(sample.ages(GOOD).commit_all(), "UserPromptSubmit")
    async with tools(sample) as ask:
        assert (await ask("check"))["outcome"] == "passed"
        (daemon,) = daemons_of(home)
        assert (home / "cache" / "daemons").stat().st_mode & 0o077 == 0
        daemon.kill()
        sample.ages(BAD)
        news = await asyncio.gather(*(asyncio.to_thread(edited, sample) for _ in range(3)))
        assert [FAILING in each for each in news].count(True) == 1
        assert (await ask("verify"))["outcome"] == "failed"
        assert len(set(daemons_of(home)) - {daemon}) == 1


def test_without_a_daemon_the_hook_does_the_work_itself(sample, home, monkeypatch):
    monkeypatch.setenv("GREENLOOP_NO_DAEMON", "1")
    send(sample.ages(GOOD).commit_all(), "UserPromptSubmit")
    assert FAILING in edited(sample.ages(BAD))
    assert FAILING in send(sample, "Stop")["reason"]
    assert daemons_of(home) == []


async def test_an_open_editor_answers_everyone_from_the_saved_files(sample, editors, home):
    editor = await editors(sample.ages(GOOD).commit_all().root)
    editor.open("ages.py")
    await editor.save_and_check("ages.py")
    await asyncio.to_thread(send, sample, "UserPromptSubmit")
    assert FAILING in await asyncio.to_thread(edited, sample.ages(BAD))
    await editor.until(lambda: editor.marks("test_ages.py"))
    assert failing(await asyncio.to_thread(sample.ask, "check", "--quick")) == [FAILING]

    editor.type("ages.py", ">= 18", "> 17")  # This text would pass, but it is not saved.
    await editor.hover("ages.py", 0)
    async with tools(sample) as ask:
        assert failing(await ask("check")) == [FAILING]
    assert daemons_of(home) == []

    await editor.quit()
    assert FAILING in send(sample, "Stop")["reason"]


async def test_an_editor_that_is_suspended_holds_nobody_up(sample, editors):
    editor = await editors(sample.ages(BAD).root, program=GREENLOOP)
    await editor.finish("check")
    editor.process.send_signal(signal.SIGSTOP)
    try:
        assert failing(sample.ask("check", "--quick")) == [FAILING]
    finally:
        editor.process.send_signal(signal.SIGCONT)


def test_a_typed_quick_check_still_reaches_what_pytest_would(sample, servers):
    verdict = sample.write({"test_server.py": servers.test}).ask("check", "--quick")
    assert (verdict["outcome"], verdict["tests_run"]) == ("passed", 1)


def test_it_ends_when_idle_and_leaves_no_process(sample, home):
    assert failing(sample.ages(BAD).ask("check", "--quick")) == [FAILING]
    (daemon,) = daemons_of(home)
    family = [daemon, *daemon.children(recursive=True)]
    (home / "config.toml").write_text("daemon_minutes = 0\n")
    sample.write({"greenloop.toml": ""}).ask("check", "--quick")  # It reads its settings again.
    wait_until(lambda: not any(status(each.pid) for each in family))


def test_an_upgrade_replaces_it(sample, home, tmp_path):
    installed = shutil.copytree(Path(greenloop.__file__).parent, tmp_path / "site" / "greenloop")
    env = os.environ | {"PYTHONPATH": str(installed.parent)}
    assert sample.ages(GOOD).ask("check", "--quick", env=env)["outcome"] == "passed"
    (old,) = daemons_of(home)
    (installed / "daemon" / "addresses.py").touch()
    assert failing(sample.ages(BAD).ask("check", "--quick", env=env)) == [FAILING]
    assert set(daemons_of(home)) - {old}
    wait_until(lambda: not status(old.pid))


@pytest.mark.settings(daemon_megabytes=1)
def test_short_of_memory_it_frees_the_tree_that_has_been_idle_longest(sample, home, tmp_path):
    sample.ages(BAD).commit_all().git("worktree", "add", "-q", tmp_path / "other")
    sample.ask("check", "--quick")
    (daemon,) = daemons_of(home)
    first = [each for each in daemon.children(True) if each.cmdline()[-1:] == ["pytest"]]
    Sample(tmp_path / "other").ask("check", "--quick")
    assert first
    wait_until(lambda: not any(status(each.pid) for each in first))
    assert failing(sample.ask("check", "--quick")) == [FAILING]
