import json
import os

import pytest
import tomlkit
from hypothesis import settings

from support import environment, preloaded
from support.editor import open_editor
from support.processes import daemons_of
from support.programs import TOOLS, need
from support.projects import Sample
from support.servers import local_servers
from support.standin import StandIn

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=150, database=None)
settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption("--seeds", type=int, help="give each randomised test so many seeds")


def pytest_generate_tests(metafunc):
    if mark := metafunc.definition.get_closest_marker("seeds"):
        metafunc.parametrize("seed", range(metafunc.config.getoption("seeds") or mark.args[0]))


def pytest_configure():
    environment.build()  # Before any worker starts, so they find it built.


@pytest.fixture(autouse=True)
def home(request, tmp_path, monkeypatch):
    """Every test has a greenloop home of its own, and no key or endpoint of the developer's."""
    for name in list(os.environ):
        if name.startswith(("ANTHROPIC_", "AWS_", "GREENLOOP_", "PYTEST_", "CONDA_", "GIT_")):
            monkeypatch.delenv(name)
    for name in ("PYTHONDONTWRITEBYTECODE", "NO_COLOR", "FORCE_COLOR"):
        monkeypatch.delenv(name, raising=False)
    folder = tmp_path / "home"
    folder.mkdir()
    if mark := request.node.get_closest_marker("settings"):
        (folder / "config.toml").write_text(tomlkit.dumps(mark.kwargs))
    monkeypatch.setenv("GREENLOOP_HOME", str(folder))
    monkeypatch.setenv("ANTHROPIC_CONFIG_DIR", str(tmp_path / "profiles"))
    monkeypatch.setenv("VIRTUAL_ENV", str(environment.ENVIRONMENT))
    monkeypatch.setenv("PATH", f"{environment.PROGRAMS}{os.pathsep}{os.environ['PATH']}")
    yield folder
    for each in daemons_of(folder):
        each.terminate()


@pytest.fixture
def sample(tmp_path):
    return Sample(tmp_path / "project")


@pytest.fixture
def outside(tmp_path):
    """A folder that the sample's tests are granted, to leave signs there and to await ours."""
    folder = tmp_path / "outside"
    folder.mkdir()
    with (tmp_path / "home" / "config.toml").open("a") as config:
        print(f"allow_paths = [{json.dumps(str(folder))}]", file=config)
    return folder


@pytest.fixture
def servers():
    with local_servers() as listening:
        yield listening


@pytest.fixture(scope="session")
def _postgresql():
    programs = need(TOOLS / "postgresql" / "bin" / "pg_ctl").parent
    from support import postgres  # It works only on Linux.

    with postgres.running(programs) as server:
        server.ask("create role app login createdb password 'a pass word'")
        server.ask("create role guest login password 'guest'")
        yield server


@pytest.fixture
def postgres(_postgresql):
    """The user's server. Its database `shop` has one row, and is the role `app`'s."""
    for name in set(_postgresql.databases()) - {"postgres", "template0", "template1"}:
        _postgresql.ask(f'drop database "{name}" with (force)')
    _postgresql.ask("create database shop owner app")
    rows = "create table crate (label text); insert into crate values ('mine')"
    _postgresql.ask(f"set role app; {rows}", "shop")
    return _postgresql


@pytest.fixture
def model(monkeypatch):
    """The stand-in for the Messages API, with the environment pointing at it."""
    with StandIn() as standin:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", standin.url)
        monkeypatch.setenv("ANTHROPIC_API_KEY", standin.key)
        yield standin
    assert standin.violations == []


@pytest.fixture
async def editors():
    """Starts real servers over stdio: `editor = await editors(sample.root)`."""
    started = []

    async def start(*folders, **options):
        started.append(await open_editor(*folders, **{"program": preloaded.program()} | options))
        return started[-1]

    yield start
    for editor in started:
        await editor.quit()
