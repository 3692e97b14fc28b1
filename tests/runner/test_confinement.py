"""What tests can reach. Every target here is a file or a server that the test itself has made."""

import subprocess
import sys

import pytest

from greenloop.config import load_settings
from greenloop.runner.confinement import confinement
from greenloop.runner.interpreter import find_interpreter
from greenloop.runner.launch import Setup
from greenloop.runner.requests import WholeSuite
from greenloop.runner.rights import Code
from greenloop.runner.runner import Runner
from greenloop.workspace.tree import Tree
from support.environment import PYTHON
from support.projects import BAD, GOOD

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="It needs Linux's confinement."),
]
CONFINING = ["namespaces", "unprivileged", "Landlock"]
SAME = GOOD.replace("age >= 18", "18 <= age")


@pytest.mark.parametrize("system", CONFINING)
def test_a_patch_sees_no_credentials_and_has_all_that_a_test_may_expect(
    sample, tmp_path, monkeypatch, system
):
    user = type(sample)(tmp_path / "user").write({".ssh/id_dummy": "dummy", ".netrc": "dummy"}).root
    monkeypatch.setenv("HOME", str(user))
    monkeypatch.setenv("DUMMY_TOKEN", "not-a-real-one")
    monkeypatch.setenv("DUMMY_COLOUR", "green")
    probing = f"""
        import multiprocessing, os, pathlib, shutil, socket, subprocess, tempfile
        from ages import is_adult

        def test_cage(tmp_path):
            secrets = [{str(user / ".ssh" / "id_dummy")!r}, {str(user / ".netrc")!r}]
            assert not subprocess.run(["cat", *secrets], capture_output=True).stdout
            assert "DUMMY_TOKEN" not in dict(os.environ) and os.environ["DUMMY_COLOUR"] == "green"

            for folder in (".", tmp_path, tempfile.gettempdir()):
                pathlib.Path(folder, "scratch").write_text("fine")
                os.chmod(shutil.copy2(__file__, pathlib.Path(folder, "twin")), 0o700)
            with socket.create_server(("127.0.0.1", 0)) as own:
                socket.create_connection(own.getsockname()).close()
            with multiprocessing.Pool(1) as pool:
                assert pool.apply(abs, [-1]) == 1
            assert is_adult(18)
    """
    sample.on(system).write({"ages.py": BAD})
    result = sample.verify({"ages.py": GOOD, "test_cage.py": probing})
    assert result["outcome"] == "verified", result["summary"]
    tool = system.replace("unprivileged", "namespaces")
    assert f"The tests ran confined by {tool}." in result["proof"]["notes"]


def needing(step):
    return f"""
        import contextlib, os, socket
        from ages import is_adult

        def test_needy():
            {step}
            assert is_adult(40)
    """


def calling(servers):
    return f"socket.create_connection(('127.0.0.1', {servers.port})).close()"


async def run_as_a_patch(sample):
    tree, (settings, _) = Tree(sample.root), load_settings(sample.root)
    setup = Setup(tree, await find_interpreter(sample.root, PYTHON), settings, code=Code.PATCH)
    snapshot = tree.snapshot({})
    runner = await Runner.open(setup, snapshot, for_patches=True)
    try:
        return await runner.run(snapshot, WholeSuite())
    finally:
        await runner.close()


async def test_each_denial_is_noticed_and_only_its_own_grant_lifts_it(sample, monkeypatch, servers):
    monkeypatch.setenv("DUMMY_TOKEN", "not-a-real-one")
    socket_path = servers.unix.getsockname()
    steps = {
        "port": calling(servers),
        "socket": f"socket.socket(socket.AF_UNIX).connect({socket_path!r})",
        "may_fail": f"with contextlib.suppress(OSError): {calling(servers)}",
        "variable": "os.environ['DUMMY_TOKEN']",
    }
    sample.ages(GOOD).write({f"test_{name}.py": needing(step) for name, step in steps.items()})

    async def denied():
        run = await run_as_a_patch(sample)
        assert (run.findings, len(run.passed) + len(run.denied)) == ([], 7)
        return {test: [*map(str, needs)] for test, needs in run.denied.items()}

    for_the_variable = {"test_variable.py::test_needy": ["the secret variable DUMMY_TOKEN"]}
    assert await denied() == for_the_variable | {
        "test_port.py::test_needy": [f"localhost:{servers.port}"],
        "test_socket.py::test_needy": [socket_path],
        "test_may_fail.py::test_needy": [f"localhost:{servers.port}"],
    }
    assert servers.have_heard() == []
    sample.cli("grant", "network")
    assert await denied() == for_the_variable
    sample.cli("grant", "env:DUMMY_TOKEN")
    assert await denied() == {}


@pytest.mark.parametrize("system", ["namespaces", "Landlock"])
def test_a_denied_test_blocks_the_proof_until_the_user_grants_that(
    sample, tmp_path, monkeypatch, servers, system
):
    (store := tmp_path / "store").mkdir()
    monkeypatch.setenv("DUMMY_TOKEN", "not-a-real-one")
    step, grant, words = {
        "namespaces": ("os.environ['DUMMY_TOKEN']", "env:DUMMY_TOKEN", "variable DUMMY_TOKEN"),
        "Landlock": (f"open({str(store / 'row')!r}, 'w').close()", str(store), f"path {store}"),
    }[system]
    self_granted = f"allow_network = true\nallow_paths = [{str(store)!r}]\nconfine = false\n"
    tests = {"test_calls.py": needing(calling(servers)), "test_other.py": needing(step)}
    sample.on(system).ages().write({**tests, "greenloop.toml": self_granted})
    result = sample.verify({"ages.py": GOOD})
    assert (result["outcome"], result["findings"]) == ("blocked", [])
    for each in ("2 tests", "test_needy", f"localhost:{servers.port}", words, "greenloop grant"):
        assert each in result["summary"]
    assert (servers.have_heard(), list(store.iterdir())) == ([], [])

    ungranted, _ = load_settings(sample.root)
    user = type(sample)(sample.root)  # A grant is the same on every system.
    assert user.cli("grant", "network", grant).status == 0
    assert load_settings(sample.root)[0] != ungranted
    assert sample.verify({"ages.py": GOOD})["outcome"] == "verified"
    assert user.cli("grant", "network", grant, "--remove").status == 0
    assert load_settings(sample.root)[0] == ungranted


def test_a_trial_that_fails_by_chance_does_not_choose_a_weaker_tool(monkeypatch):
    usual, run = confinement(), subprocess.run

    def failing_once(command, **options):
        monkeypatch.setattr(subprocess, "run", run)
        return subprocess.CompletedProcess(command, 125, b"", b"Cannot allocate memory")

    monkeypatch.setattr(subprocess, "run", failing_once)
    assert confinement.__wrapped__() == usual
    assert subprocess.run is run


def test_a_grant_holds_for_one_workspace_and_a_typed_check_needs_none(sample, tmp_path, servers):
    other = type(sample)(tmp_path / "other").ages(GOOD)
    other.cli("grant", "network")
    sample.ages(GOOD).write({"test_needy.py": needing(calling(servers))})
    assert sample.verify({"ages.py": SAME})["outcome"] == "blocked"
    assert servers.have_heard() == []
    assert sample.ask("check")["outcome"] == "passed"


@pytest.mark.parametrize("leave", [["grant", "network"], ["grant", "unconfined"]])
def test_no_trial_edit_reaches_a_server_whatever_is_granted(sample, servers, leave):
    source = f"import socket\n\n{BAD}\ndef tell():\n    {calling(servers)}\n"
    test = "import ages\n\ndef test_it():\n    assert ages.is_adult(18)\n    ages.tell()\n"
    sample.write({"ages.py": source, "test_ages.py": test}).cli(*leave)
    assert sample.ask("fix")["outcome"] != "verified"
    assert servers.have_heard() == []


async def test_the_editor_asks_once_and_its_button_is_the_whole_set_up(sample, editors, servers):
    sample.ages(GOOD).write({"test_needy.py": needing(calling(servers))})
    editor = await editors(sample.root, settings={"settleAfter": 0})
    editor.open("ages.py")
    for _ in range(2):
        verdict = await editor.save_and_check("ages.py")
        assert (verdict["outcome"], verdict["findings"]) == ("blocked", [])
    await editor.status("needs_access")
    (question,) = editor.messages
    assert f"localhost:{servers.port}" in question and "change what is there" in question
    assert servers.have_heard() == []

    editor.choice = "Allow in this workspace"
    await editor.take(await editor.actions("ages.py", 0), "Allow the tests")
    await editor.until(lambda: editor.heard["status"][-1]["text"] == "4 passed")
    assert sample.verify({"ages.py": SAME})["outcome"] == "verified"


async def test_unsaved_text_never_has_a_grant(sample, editors, servers):
    sample.ages(GOOD).write({"other.py": "", "test_other.py": "import other\n"})
    sample.cli("grant", "network")
    editor = await editors(sample.root)
    editor.open("ages.py")
    editor.open("other.py")
    await editor.save_and_check("ages.py")
    editor.type("other.py", "", f"import socket\n{calling(servers)}\n")
    editor.type("ages.py", "18", "18 + 0")
    verdict = await editor.save_and_check("ages.py")
    await editor.warm()
    assert (verdict["outcome"], servers.have_heard()) == ("passed", [])
    assert "leaves out the unsaved text in other.py" in verdict["summary"]


def test_where_nothing_confines_only_saved_files_run_unasked(sample):
    assert sample.on("nothing").ages().ask("check")["outcome"] == "failed"
    for result in (sample.verify({"ages.py": GOOD}), sample.ask("fix")):
        assert (result["outcome"], "grant unconfined" in result["summary"]) == ("blocked", True)
    assert sample.verify({"ages.py": GOOD}, "--no-confine")["outcome"] == "verified"
    sample.cli("grant", "unconfined")
    result = sample.ask("fix")
    assert (result["outcome"], "unconfined" in result["proof"]["notes"][-1]) == ("verified", True)


@pytest.mark.parametrize("system", [*CONFINING, "nothing"])
def test_a_typed_check_may_clear_a_big_ignored_folder_and_the_user_keeps_it(sample, system):
    test = """
        import os, shutil, sqlite3

        def test_fresh_start():
            assert len(os.listdir("media")) == 2100
            shutil.rmtree("media")
            os.mkdir("media")
            with open("dev.db", "r+b") as database:
                assert len(database.read()) == 3_000_000
                database.truncate(0)
    """
    files = {f"media/{number}.txt": "kept" for number in range(2100)}
    sample.write({".gitignore": "media/\n*.db\n", "test_media.py": test, **files})
    before = sample.write({"dev.db": bytes(3_000_000)}).commit_all().on(system).contents()
    for _ in range(2):
        assert sample.ask("check")["outcome"] == "passed"
    assert sample.contents() == before


def test_a_confined_test_that_hangs_is_interrupted_where_it_hangs(sample):
    sample.ages(GOOD).write({"greenloop.toml": "test_timeout = 3\n"})
    endless = "def is_adult(age):\n    while age == 40:\n        pass\n    return age >= 18\n"
    (finding,) = sample.verify({"ages.py": endless})["findings"]
    assert "Timed out" in finding["message"]
    assert finding["frames"][-1]["path"] == "ages.py"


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


async def test_the_reason_for_a_skip_shows_no_secret(sample):
    skip = "pytest.skip(f'no way in with {os.environ[\"DB_PASSWORD\"]}', allow_module_level=True)"
    sample.write({"greenloop.toml": "env_file = '.env'", ".env": "DB_PASSWORD=dummy-password-1"})
    sample.write({"test_one.py": f"import os, pytest\ndef test_it():\n    {skip}\n"})
    run = await run_as_a_patch(sample.write({"test_all.py": f"import os, pytest\n{skip}\n"}))
    reasons = [run.results["test_one.py::test_it"].note, run.skip_reasons["test_all.py"]]
    assert reasons == ["Skipped: no way in with [redacted]"] * 2
