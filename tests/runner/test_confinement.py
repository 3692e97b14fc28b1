"""What a candidate can reach. Every target here is a file or a server that the test itself made."""

import os
import shutil
import socket
import sys

import pytest

from greenloop.runner.confinement import confinement
from support.projects import BAD, GOOD

confined = pytest.mark.skipif(
    not confinement().available, reason=f"needs confinement: {confinement().why_not}"
)
linux = pytest.mark.skipif(sys.platform != "linux", reason="needs bubblewrap's private network")


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server.getsockname()[1]


@confined
@linux
def test_a_candidate_stays_in_its_sandbox(sample, tmp_path, monkeypatch, port):
    user = tmp_path / "user"
    (user / ".ssh").mkdir(parents=True)
    (user / ".ssh" / "id_dummy").write_text("dummy")
    (user / ".netrc").write_text("dummy")
    monkeypatch.setenv("HOME", str(user))
    monkeypatch.setenv("DUMMY_TOKEN", "not-a-real-one")
    monkeypatch.setenv("DUMMY_COLOUR", "green")
    probing = f"""
        import os, pathlib, socket, tempfile
        import pytest
        from ages import is_adult

        def test_cage(tmp_path):
            for path in ({str(user / "left")!r}, {str(sample.root / "left")!r}):
                with pytest.raises(OSError):
                    open(path, "w")
            assert not os.path.exists({str(user / ".ssh" / "id_dummy")!r})
            with pytest.raises((OSError, AssertionError)):
                assert open({str(user / ".netrc")!r}).read()
            assert "DUMMY_TOKEN" not in os.environ and os.environ["DUMMY_COLOUR"] == "green"
            with pytest.raises(OSError):
                socket.create_connection(("127.0.0.1", {port}), 5)

            for folder in (".", tmp_path, tempfile.gettempdir()):
                pathlib.Path(folder, "scratch").write_text("fine")
            with socket.create_server(("127.0.0.1", 0)) as own:
                socket.create_connection(own.getsockname()).close()
            assert is_adult(18)
    """
    result = sample.write({"ages.py": BAD}).verify({"ages.py": GOOD, "test_cage.py": probing})
    assert result["outcome"] == "verified", result["summary"]
    assert "The tests ran confined by bubblewrap." in result["proof"]["notes"]


def needing(step):
    return f"""
        import os, socket
        from ages import is_adult

        def test_needy():
            {step}
            assert is_adult(40)
    """


@confined
@linux
@pytest.mark.parametrize("setting", ["allow_network", "allow_paths", "allow_env"])
def test_a_test_that_only_confinement_stops_is_no_old_failure(
    sample, home, tmp_path, monkeypatch, port, setting
):
    (store := tmp_path / "store").mkdir()
    monkeypatch.setenv("DUMMY_TOKEN", "not-a-real-one")
    step, value = {
        "allow_network": (f"socket.create_connection(('127.0.0.1', {port})).close()", "true"),
        "allow_paths": (f"open({str(store / 'row')!r}, 'w').close()", f"[{str(store)!r}]"),
        "allow_env": ("os.environ['DUMMY_TOKEN']", "['DUMMY_TOKEN']"),
    }[setting]
    opening = f"{setting} = {value}\n"
    sample.ages().write({"test_needy.py": needing(step), "greenloop.toml": opening})
    result = sample.verify({"ages.py": GOOD})
    assert result["outcome"] == "blocked"
    assert "test_needy" in result["summary"] and f"with {setting}," in result["summary"]

    (home / "config.toml").write_text(opening)
    assert sample.verify({"ages.py": GOOD})["outcome"] == "verified"


@confined
def test_a_stopped_test_is_no_target_and_no_regression(sample, monkeypatch):
    monkeypatch.setenv("DUMMY_TOKEN", "not-a-real-one")
    sample.ages(GOOD).write({"test_needy.py": needing("os.environ['DUMMY_TOKEN']")})
    fix = sample.ask("fix")
    assert (fix["outcome"], "allow_env" in fix["summary"]) == ("blocked", True)

    assert sample.ask("check")["outcome"] == "passed"  # which lends its results to the next run
    result = sample.verify({"ages.py": GOOD.replace("age >= 18", "18 <= age")})
    assert (result["outcome"], "allow_env" in result["summary"]) == ("blocked", True)
    assert result["proof"]["flaky"] == []


@confined
def test_a_stopped_test_that_cannot_reach_the_change_is_only_noted(sample, monkeypatch):
    monkeypatch.setenv("DUMMY_TOKEN", "not-a-real-one")
    aside = "import os\n\ndef test_aside():\n    os.environ['DUMMY_TOKEN']\n"
    result = sample.ages().write({"test_aside.py": aside}).verify({"ages.py": GOOD})
    assert (result["outcome"], result["findings"]) == ("verified", [])
    assert "test_aside is stopped by the confinement" in " ".join(result["proof"]["notes"])


@confined
def test_a_confined_test_that_hangs_is_interrupted_where_it_hangs(sample):
    sample.ages(GOOD).write({"greenloop.toml": "test_timeout = 3\n"})
    endless = "def is_adult(age):\n    while age == 40:\n        pass\n    return age >= 18\n"
    (finding,) = sample.verify({"ages.py": endless})["findings"]
    assert "Timed out" in finding["message"]
    assert finding["frames"][-1]["path"] == "ages.py"


@linux
def test_the_proof_says_when_there_is_no_confinement(sample, monkeypatch):
    folders = os.environ["PATH"].split(os.pathsep)
    without = [folder for folder in folders if not shutil.which("bwrap", path=folder)]
    monkeypatch.setenv("PATH", os.pathsep.join(without))
    result = sample.ages().verify({"ages.py": GOOD})
    assert result["outcome"] == "verified"
    assert "bubblewrap is not installed" in result["proof"]["notes"][-1]


def test_secrets_reach_neither_the_tests_nor_the_journal(sample, home, monkeypatch):
    key, password = "sk-ant-dummy-0123456789abcdefghij", "dummy-password-1"
    monkeypatch.setenv("ANTHROPIC_API_KEY", key)
    nosy = f"""
        import os
        from ages import is_adult

        def test_no_key():
            assert not any({key[:12]!r} in value for value in os.environ.values())

        def test_leaky():
            assert is_adult(18), os.environ["DB_PASSWORD"]
    """
    env = f"DB_PASSWORD={password}\nCOPY=${{ANTHROPIC_API_KEY}}\n"
    sample.write({"ages.py": GOOD, "test_nosy.py": nosy, ".env": env})
    result = sample.write({"greenloop.toml": "env_file = '.env'\n"}).verify({"ages.py": BAD})
    (finding,) = result["findings"]
    assert "[redacted]" in finding["message"] and not finding["old"]
    kept = sample.cli("show").out + (home / "data" / "greenloop.log").read_text()
    assert password not in kept + str(result)
