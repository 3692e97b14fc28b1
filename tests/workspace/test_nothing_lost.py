"""A kill, a full disk or a damaged cache at any point costs the user nothing."""

import errno
import itertools
import os
import shutil
import signal
import sys
import time

import pytest

from greenloop.core.edits import Edit
from greenloop.core.errors import Conflict, GreenloopError
from greenloop.session.project import Project
from greenloop.workspace.sandbox import Sandbox
from greenloop.workspace.storage import sweep
from greenloop.workspace.tree import Tree
from greenloop.workspace.write import recover, write_patch
from support.projects import GOOD

forks = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
OLD = {"a.py": b"a = 1\n", "gone/b.py": b"b = 1\n", "z.py": b"z = 1\n"}
NEW = {"a.py": b"a = 2\n", "made/deep/c.py": b"c = 2\n", "z.py": b"z = 2\n"}
STEPS = ("open", "os.rename", "os.remove", "os.mkdir", "os.rmdir", "os.chmod")


@pytest.fixture
def patch(sample):
    base = Tree(sample.write(OLD).root).snapshot()
    return base.patch(Edit(path=path, content=NEW.get(path)) for path in OLD | NEW)


def in_a_child(work, at_step):
    """Calls `at_step` before each thing that `work` does to a file. Gives the exit status."""
    if (pid := os.fork()) == 0:
        status = 3
        try:
            sys.addaudithook(lambda event, given: event in STEPS and at_step(event, given))
            work()
            status = 0
        except Conflict:
            status = 2
        except GreenloopError:
            status = 1
        finally:
            os._exit(status)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def reset(sample):
    shutil.rmtree(sample.root)
    sample.write(OLD)


@forks
def test_after_a_kill_at_any_step_the_next_start_makes_the_tree_whole(sample, patch):
    seen = set()
    for fatal in itertools.count():
        steps = itertools.count(-fatal)
        status = in_a_child(
            lambda: write_patch(sample.root, patch), lambda *_, s=steps: next(s) or die()
        )
        torn = sample.read("a.py")[-2] != sample.read("z.py")[-2]
        if torn:  # the recovery may be killed too
            in_a_child(lambda: Project(sample.root), lambda e, _: e == "os.remove" and die())
        Project(sample.root).close()
        assert sample.contents() in (OLD, NEW)
        assert (sample.root / "made").exists() != (sample.root / "gone").exists()
        seen.add((torn, sample.contents() == NEW))
        if status == 0:
            break
        reset(sample)
    assert seen == {(False, False), (True, False), (False, True)}


@forks
def test_a_disk_that_fails_at_any_step_leaves_the_tree_as_the_message_says(sample, patch):
    def fail(steps, stays_full, event, given):
        step, creates = (
            next(steps),
            event == "os.mkdir" or (event == "open" and given[2] & os.O_CREAT),
        )
        if step == 0 or (stays_full and step > 0 and creates):
            raise OSError(errno.ENOSPC, "No space left on device")

    def exit_with_the_number_of_steps():
        write_patch(sample.root, patch)
        os._exit(next(counted))

    statuses, counted = set(), itertools.count()
    total = in_a_child(exit_with_the_number_of_steps, lambda *_: next(counted))
    for fatal, stays_full in itertools.product(range(total + 1), (False, True)):
        reset(sample)
        steps = itertools.count(-fatal)
        status = in_a_child(
            lambda: write_patch(sample.root, patch),
            lambda *step, s=steps, full=stays_full: fail(s, full, *step),
        )
        statuses.add(status)
        assert {p: c for p, c in sample.contents().items() if ".greenloop-" not in p} == (
            OLD if status else NEW
        )
        recover(sample.root)
        assert sample.contents() == (OLD if status else NEW)
    assert total > 30 and statuses == {0, 1}


def before_swapping(name, act):
    return lambda event, given: event == "os.rename" and str(given[1]).endswith(name) and act()


@forks
def test_text_saved_in_the_middle_of_a_write_survives(sample, patch):
    typing = before_swapping("c.py", lambda: sample.write({"z.py": b"mine\n"}))
    assert in_a_child(lambda: write_patch(sample.root, patch), typing) == 2
    assert sample.contents() == OLD | {"z.py": b"mine\n"}


@forks
def test_text_saved_after_a_killed_write_survives_its_recovery(sample, patch):
    in_a_child(lambda: write_patch(sample.root, patch), before_swapping("z.py", die))
    sample.write({"a.py": b"a = 2  # mine\n"})
    project = Project(sample.root)
    project.settings()
    assert "a.py may hold part of it" in project.warnings[0]
    assert sample.contents() == OLD | {"a.py": b"a = 2  # mine\n"}


def test_a_damaged_cache_is_rebuilt(sample, home):
    assert sample.ages().verify({"ages.py": GOOD})["outcome"] == "verified"
    for file in (home / "cache").rglob("*"):
        if file.is_file() and not file.is_symlink():
            file.write_bytes(b'{"damaged')
    assert sample.verify({"ages.py": GOOD})["outcome"] == "verified"


def test_abandoned_sandboxes_are_collected_and_held_ones_are_not(tmp_path):
    def sandbox(name, days):
        (root := tmp_path / name).mkdir()
        (root / "a.py").touch()
        tree = Tree(root)
        box = Sandbox(tree.cache, name, "run")
        box.sync(tree.snapshot())
        if name != "held":
            box.close()
        os.utime(box.folder, (time.time() - days * 86400,) * 2)
        return box

    boxes = [sandbox("fresh", 1), sandbox("held", 9), sandbox("old", 9), sandbox("gone", 0)]
    shutil.rmtree(tmp_path / "gone")
    sweep()
    assert [box.root.exists() for box in boxes] == [True, True, False, False]
    assert not boxes[-1].folder.parent.exists()


@pytest.mark.skipif(os.name == "nt", reason="needs symbolic links")
@pytest.mark.parametrize("link", ["pkg", "pkg/__pycache__"])
def test_a_link_that_a_test_leaves_in_the_sandbox_is_not_followed(sample, tmp_path, link):
    tree = Tree(sample.write({"pkg/a.py": "a = 1\n"}).root)
    base, box = tree.snapshot(), Sandbox(tree.cache, "project", "run")
    box.sync(base)
    (mine := tmp_path / "mine").mkdir()
    (mine / "a.py").write_text("mine")
    shutil.rmtree(box.root / link, ignore_errors=True)
    (box.root / link).symlink_to(mine)
    box.sync(base.with_edits([Edit(path="pkg/a.py", content=b"a = 2\n")]), clean=False)
    assert ((mine / "a.py").read_text(), (box.root / "pkg/a.py").read_text()) == ("mine", "a = 2\n")
