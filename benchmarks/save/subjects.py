"""The projects that are measured, each as two copies: one for the peers and one for greenloop."""

import contextlib
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from unittest import mock

import sdists
from support import postgres

PEERS = ("pytest-testmon", "prongs==1.0.0; python_version >= '3.12'")
_CRISPY = ("pytest-django", "crispy-bootstrap3", "crispy-bootstrap4")
_AXES = ("django-ipware", "pytest-cov", "pytest-django")
_ORGANIZATIONS = ("pytest-django", "django-extensions", "django-autoslug", "mock-django")
_MONEY = ("pytest~=9.0.2", "pytest-flask", "setuptools")  # It imports distutils.
_HYPERKITTY = ("whoosh", "beautifulsoup4", "lxml", "elasticsearch")
_HORDAK = ("requests-mock", "parameterized", "mock", "setuptools")
_LNBITS = (
    *("pytest~=9.0.2", "pytest-cov", "pytest-mock", "pytest-httpserver", "asgi-lifespan", "mock"),
    *("anyio~=4.12.1", "bitstring<4.4", "json5", "openai"),
)
# These look a mail server up.
_OFFLINE = ("-k", "not (test_notifications or test_invite or test_invitation_email_failure)")
_servers: list[postgres.Server] = []
PYTHON = os.path.realpath(sys.executable)  # so that every checkout finds the same environments


@dataclass(frozen=True)
class Subject:
    name: str
    version: str
    package: str  # the folder with its source
    previous: str = ""  # The release before, for real edits.
    arguments: tuple[str, ...] = ()
    needs: tuple[str, ...] = ()
    is_held_out: bool = False  # Nothing was tuned on it.
    env: Mapping[str, str] = field(default_factory=dict)  # `{database}` is PostgreSQL's address.
    for_peers: tuple[str, ...] = ()  # More arguments for their pytest.
    has_pytest: bool = True  # If not, `manage.py test` runs it, and the peers get pytest-django.
    python: str = ""  # The version that it needs.
    failing: tuple[str, ...] = ()  # These fail here under any runner, and are taken out for all.
    warm_test: str = ""  # prongs runs it ahead, to fork with a database in memory.

    @property
    def has_a_database(self) -> bool:
        return "{database}" in self.env.values()


SUBJECTS = {
    subject.name: subject
    for subject in (
        Subject("sqlparse", "0.5.5", "sqlparse", "0.5.3"),
        Subject("click", "8.5.1", "src/click", "8.5.0"),
        Subject("marshmallow", "4.4.0", "src/marshmallow", "4.3.1", (), ("simplejson", "tzdata")),
        Subject("django-crispy-forms", "2.7", "crispy_forms", "2.5", needs=_CRISPY),
        Subject("django-organizations", "2.7.0", "organizations", "2.5.0", needs=_ORGANIZATIONS),
        Subject("django-axes", "9.1.1", "axes", "9.0.0", ("--no-cov",), _AXES),
        Subject("ihatemoney", "7.2.1", "ihatemoney", "7.1.1", _OFFLINE, _MONEY, True),
        Subject("tomlkit", "0.15.2", "tomlkit", "0.15.1", (), ("pyyaml",), is_held_out=True),
        Subject("trivial", "1", "wide"),
        Subject(
            *("hyperkitty", "1.3.12", "hyperkitty", "1.3.9"),
            needs=("django<5.1", "mistune<3.1", "pytest-django", *_HYPERKITTY),
            failing=("test_help_output",),
            warm_test="hyperkitty/tests/models/test_thread.py::ThreadTestCase::test_long_subject",
        ),
        Subject(
            *("django-hordak", "2.0.0", "hordak", "1.17.0"),
            needs=("django<5.1", "psycopg[binary]", "dj-database-url", *_HORDAK),
            is_held_out=True,
            env={"DATABASE_URL": "{database}"},
            for_peers=("--ds=example_project.settings",),
            has_pytest=False,
            failing=("test_post_reconcile_invalid_amounts", "test_bulk_create"),
        ),
        Subject(
            *("lnbits", "1.6.2", "lnbits", "1.6.0", ("tests/api", "--no-cov"), _LNBITS),
            env={"LNBITS_DATABASE_URL": "{database}", "LNBITS_BACKEND_WALLET_CLASS": "FakeWallet"},
            python="3.12",
            failing=(
                *(
                    "test_create_invoice_fiat_amount",
                    "test_fiat_tracking",
                ),  # They need the internet.
                "test_admin_partial_reset_restart_and_backup",
            ),
        ),
        Subject(
            *("flaskbb", "2.2.0", "flaskbb"),
            needs=("pytest-mock", "pytest-xdist", "freezegun", "responses"),
            is_held_out=True,
            for_peers=("-n0",),
            python="3.14",
            failing=("test_flaskbbdomain_translations",),
        ),
    )
}


@dataclass(frozen=True)
class Copy:
    subject: Subject
    root: Path
    python: Path

    @property
    def test_files(self) -> list[Path]:
        folders = [each for each in self.subject.arguments if (self.root / each).is_dir()]
        top = self.root.joinpath(*folders[:1])
        return sorted([*top.rglob("test_*.py"), *top.rglob("*_test.py")])

    @property
    def home(self) -> Path:
        return self.root.with_name("home")


@contextlib.contextmanager
def surroundings_of(subject: Subject) -> Iterator[None]:
    """Its variables, and a new PostgreSQL if it needs one."""
    with contextlib.ExitStack() as stack:
        address = ""
        if subject.has_a_database:
            programs = sdists.program("postgresql=18", "pg_ctl").parent
            server = stack.enter_context(postgres.running(programs))
            server.ask("create database app")
            _servers.append(server)
            stack.callback(_servers.clear)
            address = server.url("app").replace("postgresql:", "postgres:")
        variables = {name: value.format(database=address) for name, value in subject.env.items()}
        stack.enter_context(mock.patch.dict(os.environ, variables))
        yield


def empty_the_database() -> None:
    """For the peers, since a suite may fail on what its last run has left. It is not timed."""
    for server in _servers:
        for name in ("app", "test_app"):
            server.ask(f"drop database if exists {name} with (force)")
        server.ask("create database app")


def install(subject: Subject, user: str, python: str = PYTHON, extra: tuple[str, ...] = ()) -> Copy:
    """An editable install in an environment of its own. The tree is as published every time."""
    if subject.python:
        python = str(sdists.program(f"python={subject.python}", "python"))
    needs = (*subject.needs, *extra)
    if subject.has_pytest or extra:
        needs += ("pytest",) if subject.has_pytest else ("pytest", "pytest-django")
    name = f"save-{subject.name}-{user}-{Path(python).name}"
    root = sdists.CACHE / "copies" / name / "project"
    _publish(subject, root)
    interpreter = sdists.environment(name, ["-e", str(root), *needs], python)
    _publish(subject, root)  # A build rewrites the metadata.
    (root / ".gitignore").write_text("__pycache__/\n.prongs/\n.testmondata*\n")
    author = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid"]
    for command in (["init", "-q"], ["add", "-A"], [*author, "commit", "-qm", "As published"]):
        subprocess.run(["git", *command], cwd=root, check=True)
    return Copy(subject, root, interpreter)


def _publish(subject: Subject, root: Path) -> None:
    if subject.name == "trivial":  # With 5,000 such tests, nearly all the time is overhead.
        write_project(root, subject.package, 100, 50)
    else:
        sdists.unpack(subject.name, subject.version, root)
    for file in root.rglob("test_*.py") if subject.failing else ():
        failing = rf"def (?=({'|'.join(subject.failing)})\()"
        file.write_text(re.sub(failing, "def no_", file.read_text("utf-8")), "utf-8")


def write_project(root: Path, package: str, modules: int, functions: int) -> None:
    """Each function has one test, and every fourth test takes the fixture `service`."""
    shutil.rmtree(root, ignore_errors=True)
    (root / package).mkdir(parents=True)
    (root / "tests").mkdir()
    (root / package / "__init__.py").touch()
    for m in range(modules):
        source, tests = [f"LIMIT = {m + 50}\n"], [f"from {package} import m{m}\n"]
        for f in range(functions):
            source.append(
                f"def f{f}(x):\n    if x < LIMIT:\n        return x + {f + 1}\n    return 0\n"
            )
            fixture = "service" if f % 4 == 0 else ""
            tests.append(
                f"def test_f{f}({fixture}):\n    assert m{m}.f{f}({m + 49}) == {m + 50 + f}\n"
                f"    assert m{m}.f{f}({m + 50}) == 0\n"
            )
        (root / package / f"m{m}.py").write_text("\n\n".join(source))
        (root / "tests" / f"test_m{m}.py").write_text("\n\n".join(tests))
    (root / "tests" / "conftest.py").write_text(_CONFTEST)
    (root / "pyproject.toml").write_text(_PYPROJECT.format(package=package))


_CONFTEST = """import pytest


@pytest.fixture(scope="session")
def service():
    pass
"""
_PYPROJECT = """[build-system]
requires = ["flit_core"]
build-backend = "flit_core.buildapi"

[project]
name = "{package}"
version = "1"
description = "Generated."
"""
