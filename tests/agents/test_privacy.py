"""What a model, an external agent and an MCP client learn of secrets and of ignored files."""

import json

import pytest

from greenloop.runner.confinement import confinement
from support.mcp_client import tools
from support.programs import use_agent
from support.standin import DONE, call, edit, plan

KEY = "q7Xw2Lm9Zr4Tk8Vb3Np6Hs1DfJ5yC0gRa2Ue7iOz"
PRIVATE = ("blue-otter-sings", "ask the caretaker", "482193", "return HOSTS", KEY[:8], KEY[-8:])
FILES = {
    ".gitignore": "local_settings.py\nsecrets.json\nnotes.md\nscratch/\n__pycache__/\n",
    "secrets.json": json.dumps({"billing": KEY}),
    "notes.md": "For the door, ask the caretaker.\n",
    "local_settings.py": """
        LOGIN = "blue-otter-sings"
        HOSTS = {"live": "a"}

        def host(stage):
            door = 482000 + 193
            return HOSTS[stage]  # Or ask the caretaker.
    """,
    "client.py": """
        import traceback
        import local_settings

        def header():
            login = local_settings.LOGIN
            try:
                return "Host: " + local_settings.host("life")
            except KeyError:
                traceback.print_exc()
                raise
    """,
    "test_client.py": """
        import json
        from client import header

        def test_header():
            assert header() == "Host: a"

        def test_billing():
            key = json.load(open("secrets.json"))["billing"]
            assert header and "B " + key == "Bearer " + key
    """,
}
TARGET = "test_client.py::test_header"
confined = pytest.mark.skipif(confinement().tool != "namespaces", reason="needs user namespaces")


@pytest.fixture
def project(sample):
    return sample.write(FILES).commit_all()


def leaks(sent):
    return [each for each in PRIVATE if each in str(sent)]


@confined
def test_no_prompt_and_no_tool_shows_them_and_the_fix_is_still_proven(project, model):
    original = str(project.root / "local_settings.py")
    calls = [
        call("read_file", path="local_settings.py"),
        call("search", text="caretaker"),
        call("list_files", pattern="*"),
        call("run_python", code="import client; print(client.local_settings.LOGIN)"),
        call("run_python", code="import client; client.header()"),
        call("run_python", code="print(open('notes.md').read())"),
        call("run_python", code=f"print(open({original!r}).read())"),
        call("find_name", name="local_settings.host"),
        call("run_tests", tests=["test_client.py"]),
    ]
    model.script(executor=[*calls, edit("client.py", '"life"', '"live"'), DONE])

    result = project.ask("fix", TARGET, "--executor", "claude")

    read, found, listed, imported, *_, defined, ran, _ = (
        b["content"] for b in model.tool_results()
    )
    assert result["outcome"] == "verified", result["summary"]
    assert leaks(model.requests) == []
    assert "at local_settings.py:6 in host" in model.openings("executor")[0]
    assert read.startswith("git ignores local_settings.py") and "that git ignores" in defined
    assert (found, imported) == ("No line matches that.", "[redacted]")
    assert listed.split() == [".gitignore", "client.py", "test_client.py"]
    assert "key = '[redacted]'" in ran


def test_a_model_reads_what_the_user_names_and_what_it_has_made(project, model):
    project.write({"greenloop.toml": "architecture = ['notes.md']\n"})
    stop = {"answer": {"status": "BLOCKED", "output": "Stop.", "blockers": [{"reason": "Enough."}]}}
    calls = [
        call("read_file", path="local_settings.py"),
        call("read_file", path="secrets.json"),
        call("write_file", path="scratch/mine.txt", content="my own words\n"),
        call("read_file", path="scratch/mine.txt"),
    ]
    model.script(planner=[plan("**")], executor=[*calls, stop])
    project.ask("run", "Add a host to local_settings.py, as in secrets.json")
    named, secret, _, own = (block["content"] for block in model.tool_results())
    assert "For the door" in model.openings("planner")[0]
    assert 'LOGIN = "blue-otter-sings"' in named
    assert "holds secrets" in secret
    assert own == "1\tmy own words"


def test_an_external_agent_gets_a_copy_without_them(project, home):
    script = (
        "assert sorted(os.listdir()) == ['.gitignore', 'client.py', 'test_client.py']\n"
        "edit('client.py', 'life', 'live')"
    )
    use_agent(home, script)
    result = project.ask("fix", TARGET, "--executor", "mine")
    assert (result["outcome"], result["files"]) == ("verified", ["client.py"])
    assert leaks((home / "prompt0").read_text()) == []


async def test_another_agent_is_not_told_them(project):
    async with tools(project) as ask:
        answers = [await ask("check"), await ask("explain", test=TARGET)]
    assert leaks(answers) == []
    assert "at local_settings.py:6, in host" in answers[1]["text"]
    assert "login = '[redacted]'" in answers[1]["text"]
