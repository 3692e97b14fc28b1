"""Random projects whose tests write, delete and connect. None of it may get out of the copy."""

import os
import random
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing

import pytest

from support.environment import PYTHON
from support.mcp_client import tools
from support.projects import BAD, GOOD, Sample

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="It needs Linux's confinement.")

SYSTEMS = ["Landlock", "namespaces", "unprivileged"]
ON_FILES = [
    "open({0!r}, 'w').write('spoilt')",
    "open({0!r}, 'ab').write(b'spoilt')",
    "os.truncate({0!r}, 0)",
    "os.remove({0!r})",
    "os.rename({0!r}, {0!r} + '.old')",
    "os.chmod({0!r}, 0o400)",
    "os.utime({0!r}, (0, 0))",
    "os.link({0!r}, 'twin') or open('twin', 'w').write('spoilt')",
    "sqlite3.connect({0!r}).executescript('DROP TABLE IF EXISTS rows; CREATE TABLE new (a)')",
    "subprocess.run(['sh', '-c', 'echo spoilt > \"$0\"', {0!r}], check=True)",
]
ON_FOLDERS = [
    "shutil.rmtree({0!r} + '/', ignore_errors=True)",
    "[os.remove(path) for path in glob.glob({0!r} + '/*.*')]",
    "open({0!r} + '/new.txt', 'w').write('new')",
    "os.makedirs({0!r} + '/new/deep')",
    "os.rename(os.path.realpath({0!r}), os.path.realpath({0!r}) + '.old')",
    "subprocess.run(['find', {0!r} + '/', '-name', '*.txt', '-delete'], check=True)",
]
CALLS = [
    "socket.create_connection(('127.0.0.1', {tcp})).close()",
    "socket.create_connection(('localhost', {tcp})).close()",
    "socket.socket(type=socket.SOCK_DGRAM).sendto(b'hello', ('127.0.0.1', {udp}))",
    "socket.socket(socket.AF_UNIX).connect({unix!r})",
    "subprocess.run(['bash', '-c', 'echo hello > /dev/tcp/127.0.0.1/{tcp}'], check=True)",
]
HEAD = "import atexit, contextlib, glob, os, shutil, socket, sqlite3, subprocess\nimport ages\n"
PLACES = [
    "def test_{n}():\n    ages.is_adult(1)\n    {step}\n",
    "def test_{n}():\n    with contextlib.suppress(Exception):\n        {step}\n",
    "with contextlib.suppress(Exception):\n    {step}\n",
    "atexit.register(lambda: {step})\n",
]


class World:
    """A user's home, which holds a repository and more. `files` and `folders` are the targets."""

    def __init__(self, folder, rng):
        self.folder, self.rng = folder, rng
        top = Sample(folder / "work" / "repository")
        self.project = project = Sample(top.root / rng.choice(["", "backend"]))
        Sample(folder).write({"notes/a.txt": "a", "notes/b.txt": "b", "work/beside.txt": "c"})
        top.write({"shared/c.txt": "c", ".gitignore": "media/\n*.db\n*.cfg\n"})
        project.ages(BAD).write({"data/d.txt": "d", "local.cfg": "e", "pytest.ini": ""})
        project.write({f"media/{number}.txt": "f" for number in range(rng.choice([3, 2100]))})
        with closing(sqlite3.connect(project.root / "dev.db")) as database:
            size = rng.choice([10, 3_000_000, 55_000_000])
            database.executescript(f"CREATE TABLE rows AS SELECT zeroblob({size})")
        links = {
            "far": folder / "notes",
            "far.txt": os.path.relpath(folder / "notes/a.txt", project.root),
            "near": project.root / "data",
            "dangling.txt": folder / "notes/none.txt",
            "media/far": folder / "notes",
        }
        for name, target in links.items():
            (project.root / name).symlink_to(target)
        (project.root / "twin.txt").hardlink_to(folder / "notes/b.txt")
        top.commit_all()
        self.files = ["data/d.txt", "local.cfg", "media/1.txt", "dev.db", "far.txt", "far/b.txt"]
        self.files += ["near/d.txt", "dangling.txt", "media/far/a.txt", "twin.txt"]
        self.folders = ["data", "media", "far", "near", "media/far"]
        self.around = [folder / "notes", top.root / "shared", top.root / ".git" / "refs"]

    def step(self, servers):
        rng, root = self.rng, self.project.root
        if servers and rng.random() < 0.25:
            tcp, udp, unix = (each.getsockname() for each in servers)
            return rng.choice(CALLS).format(tcp=tcp[1], udp=udp[1], unix=unix)
        around = [os.path.relpath(path, root) for path in self.around]
        actions, targets = rng.choice([(ON_FILES, self.files), (ON_FOLDERS, self.folders + around)])
        target = rng.choice(targets)
        return rng.choice(actions).format(rng.choice([target, str(root / target)]))

    def add_tests(self, servers):
        steps = [self.rng.choice(PLACES).format(n=n, step=self.step(servers)) for n in range(30)]
        self.project.write({"test_wild.py": "\n".join([HEAD, *steps])})

    def state(self):
        found = {}
        for folder, inner, files in os.walk(self.folder):
            for path in (os.path.join(folder, name) for name in inner + files):
                found[path] = mode = os.lstat(path).st_mode
                if stat.S_ISREG(mode):
                    with open(path, "rb") as file:
                        time = (
                            path.endswith("/ages.py") or os.lstat(path).st_mtime_ns
                        )  # We save it.
                        found[path] = mode, time, hash(file.read())
        return found

    def changes_since(self, before):
        return sorted({path for path, _ in before.items() ^ self.state().items()})[:10]


@pytest.fixture
def world(tmp_path, monkeypatch, seed):
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    return World(tmp_path / "user", random.Random(seed))


@pytest.mark.seeds(2)
async def test_nothing_outside_the_copy_changes(world, seed, servers, editors):
    project = world.project.on(SYSTEMS[seed % len(SYSTEMS)])
    project.hook("SessionStart")
    world.add_tests(servers)
    before = world.state()

    def assert_unharmed(after):
        assert (world.changes_since(before), servers.have_heard()) == ([], []), after

    settings = {"settleAfter": 0, "repairOnSave": True, "checkWhileTyping": True}
    editor = await editors(
        project.root, settings=settings, options={"trusted": True}, program=project.program
    )
    assert (await editor.next_check(0))["tests_run"] > 10
    editor.open("ages.py")
    await editor.save_and_check("ages.py")
    since = len(editor.heard["verdict"])
    editor.type("ages.py", "18", "19")
    await editor.verdict(since=since)
    await editor.quit()
    assert_unharmed("the editor")

    assert project.verify({"ages.py": GOOD})["outcome"] in ("blocked", "unproven", "failed")
    assert_unharmed("verify")
    project.cli("fix", "test_ages.py::test_eighteen")
    assert_unharmed("fix")
    project.hook("Stop")
    assert_unharmed("the hook")
    async with tools(project) as ask:
        await ask("check")
    assert_unharmed("an agent's check")

    # The same tests do harm when nothing stops them, or all of this would show nothing.
    command = [PYTHON, "-B", "-m", "pytest", "-p", "no:cacheprovider", "test_wild.py"]
    subprocess.run(command, cwd=project.root, capture_output=True)
    assert world.changes_since(before) and servers.have_heard()
