"""Small real projects on disk, and the real command line run on them."""

import difflib
import json
import os
import shutil
import subprocess
import sysconfig
import textwrap
import venv
from dataclasses import dataclass
from pathlib import Path

from support import preloaded, systems
from support.environment import PACKAGES

GREENLOOP = preloaded.AFRESH
_LONGEST_COMMAND = 300

GOOD = "def is_adult(age):\n    return age >= 18\n"
BAD = GOOD.replace(">=", ">")
TESTS = """\
from ages import is_adult


def test_child():
    assert not is_adult(17)


def test_eighteen():
    assert is_adult(18)


def test_forty():
    assert is_adult(40)
"""
FAILING = "test_ages.py::test_eighteen"


@dataclass
class Ran:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class Sample:
    def __init__(self, root):
        self.root, self.program, self.is_preloaded = root, GREENLOOP, True
        root.mkdir(parents=True, exist_ok=True)

    def afresh(self):
        """From now on each command starts a new Python, and does its own imports."""
        self.is_preloaded = False
        return self

    def on(self, system):
        """From now on greenloop runs as on a Linux that has only this to confine tests with."""
        self.program = [*systems.wrapper(system), *GREENLOOP]
        return self.afresh() if self.program != GREENLOOP else self

    def write(self, files):
        """Text is dedented; bytes are written as they are."""
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            is_bytes = isinstance(content, bytes)
            path.write_bytes(
                content if is_bytes else textwrap.dedent(content).lstrip("\n").encode()
            )
        return self

    def ages(self, source=BAD):
        return self.write({"ages.py": source, "test_ages.py": TESTS})

    def read(self, name):
        return (self.root / name).read_bytes().decode()

    def replace(self, name, old, new):
        text = self.read(name)
        assert old in text
        (self.root / name).write_bytes(text.replace(old, new, 1).encode())

    def contents(self):
        """Every byte of the tree, to show that nothing changed."""
        files = (path for path in self.root.rglob("*") if path.is_file())
        return {
            str(p.relative_to(self.root)): p.read_bytes() for p in files if ".git" not in p.parts
        }

    def diff(self, files):
        """A unified diff to these new contents; None removes a file."""
        parts = []
        for name, new in files.items():
            exists = (self.root / name).exists()
            old = self.read(name) if exists else ""
            sides = (
                text.splitlines(True) for text in (old, textwrap.dedent(new or "").lstrip("\n"))
            )
            names = (
                f"a/{name}" if exists else "/dev/null",
                "/dev/null" if new is None else f"b/{name}",
            )
            parts += difflib.unified_diff(*sides, *names)
        return "".join(parts)

    def quickest_program(self, env=os.environ):
        return preloaded.program(env) if self.is_preloaded else self.program

    def cli(self, *arguments, stdin="", env=None):
        arguments, env = list(map(str, arguments)), env or os.environ
        stdin = stdin if isinstance(stdin, bytes) else stdin.encode()
        done = subprocess.run(
            [*self.quickest_program(env), *arguments],
            cwd=self.root,
            input=stdin,
            capture_output=True,
            timeout=_LONGEST_COMMAND,
            env=env,
        )
        ran = Ran(done.returncode, done.stdout.decode(), done.stderr.decode())
        assert "Traceback (most recent call last)" not in ran.err, ran.err
        return ran

    def ask(self, *arguments, **options):
        return self.cli(*arguments, "--json", **options).json

    def verify(self, files, *flags):
        return self.ask("verify", "-", *flags, stdin=self.diff(files))

    def hook(self, name, session="1"):
        event = {"hook_event_name": name, "session_id": session, "cwd": str(self.root)}
        return self.cli("hook", stdin=json.dumps(event, ensure_ascii=False)).out

    def git(self, *arguments):
        done = subprocess.run(["git", *arguments], cwd=self.root, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def commit_all(self):
        self.git("init", "-q")
        for setting in (
            ("user.name", "test"),
            ("user.email", "test@example.invalid"),
            ("commit.gpgsign", "false"),
        ):
            self.git("config", *setting)
        self.git("add", "-A")
        self.git("commit", "-qm", "Start")
        return self

    def environment(self, folder=".venv", editable=()):
        """A new one that sees the samples' packages, and has these folders installed editable."""
        place = self.root / folder
        venv.create(place, symlinks=os.name != "nt")
        packages = Path(sysconfig.get_path("purelib", "venv", {"base": place}))
        paths = [PACKAGES, *(self.root / each for each in editable)]
        (packages / "installed.pth").write_text("".join(f"{path}\n" for path in paths))
        return packages

    def without_pytest(self, *packages):
        """A `.venv` that has only these of our packages. Returns its Python."""
        place = self.environment()
        (place / "installed.pth").unlink()
        for name in packages:
            (place / name).symlink_to(PACKAGES / name)
        return self.root / ".venv" / "bin" / "python"

    def helpdesk(self):
        """The Django application among the examples."""
        example = Path(__file__).parents[2] / "examples" / "helpdesk"
        ignore = shutil.ignore_patterns("__pycache__", ".venv", "*.sqlite3")
        shutil.copytree(example, self.root, ignore=ignore, dirs_exist_ok=True)
        self.without_pytest("django", "asgiref", "sqlparse")
        return self
