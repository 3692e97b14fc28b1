"""Ways to reach the model, and its troubles.

Every credential is a dummy, and every address is the stand-in's.
"""

import json
import subprocess
import sys
from types import SimpleNamespace

import pytest

from greenloop.agents.claude import gateway
from greenloop.agents.claude.clients import can_call_a_model
from greenloop.agents.claude.conversation import Model
from greenloop.agents.forms import Report
from greenloop.agents.speaker import Question
from greenloop.config import Settings
from greenloop.core.edits import Patch
from greenloop.core.errors import BudgetSpent, Busy, GreenloopError, Unavailable
from greenloop.core.state import Recorder
from support.standin import DONE, call, edit

IMPATIENT = """
from greenloop.agents.claude import gateway
from greenloop.cli.main import main

gateway.SILENT_SECONDS = 1
main()
"""
FIX = ("fix", "--executor", "claude")
LOOK = call("list_files", pattern="*")


@pytest.fixture
def ask(model, monkeypatch):
    """Puts a question to the first model, through the real SDK, with no project around it."""
    monkeypatch.setattr(gateway, "random", SimpleNamespace(uniform=lambda *_: 0))  # No pauses.
    workbench = SimpleNamespace(redact=str, done=Patch(), draft=(), files=lambda: ["a.py"])
    workbench.with_draft = lambda: workbench

    async def run(*turns, **values):
        settings, run.heard = Settings(**values), []
        run.record = Recorder([lambda event, _: run.heard.append(event)])
        model.script(executor=list(turns))
        service = gateway.Gateway(settings, settings.limits, run.record.emit)
        speaker = Model(settings.models[0], service, settings, run.record.emit, str)
        try:
            reply = await speaker.answer(Question("executor", Report, lambda *_: "Go.", workbench))
        finally:
            await service.close()
        assert not model.turns["executor"]
        return reply.answer

    return run


async def test_passing_trouble_is_told_and_no_broken_reply_is_acted_on(ask, model):
    broken = call("read_file", path="never.py")
    report = await ask(
        *({"http": status, "retry_after": 0} for status in (429, 529)),
        *(LOOK, broken | {"break": "overloaded"}),
        *(LOOK, broken | {"break": "cut"}),
        *(LOOK, broken | {"break": "clean"}),
        broken | {"stop": "max_tokens"},
        {"text": "{", "stop": "schema_enforcement_failed"},
        {"http": 400, "message": "prompt is too long: 300000 tokens"},
        DONE,
    )
    assert report.status == "SUCCESS"
    assert {each["content"] for each in model.tool_results()} == {"a.py"}
    told = [event.reason for event in ask.heard if event.type == "waiting"]
    expected = ["Rate limited", "is overloaded", "is overloaded", "The connection to", "broke off"]
    expected += ["was cut off", "was malformed", "starting again with less"]
    assert all(words in reason for words, reason in zip(expected, told, strict=True)), told


SPENT = {"http": 400, "message": "You have reached your specified API usage limits."}
LONG = LOOK | {"output_tokens": 16000}


@pytest.mark.parametrize(
    ("turns", "settings", "kind", "said"),
    [
        ([SPENT], {}, GreenloopError, "The account cannot spend any more: .*usage limits"),
        ([{"http": 529, "retry_after": 0}] * 6, {}, Busy, "overloaded, 6 times over. Wait a few"),
        ([{"text": "No.", "stop": "refusal"}], {}, Unavailable, "declined this request"),
        ([{"http": 404}], {}, Unavailable, "claude-sonnet-5-6 is unavailable"),
        ([LONG], {"max_cost": 0.05}, BudgetSpent, r"\$0.05 \(max_cost\)"),
        ([LONG], {"models": ["local"], "max_tokens": 12000}, BudgetSpent, "max_tokens"),
    ],
)
async def test_lasting_trouble_is_named(ask, model, turns, settings, kind, said):
    with pytest.raises(kind, match=said) as raised:
        await ask(*turns, **settings)
    assert (raised.type, len(model.requests)) == (kind, len(turns))
    assert ("price unknown" in str(ask.record.state.usage)) == ("models" in settings)


@pytest.mark.parametrize("kind", ["plain_models", "old_models"])
async def test_a_model_that_lacks_newer_fields_works(ask, model, kind):
    getattr(model, kind).add("old")
    overlong = {"http": 400, "message": "Input is too long for requested model."}
    assert (await ask(overlong, LOOK, DONE, models=["old"])).status == "SUCCESS"
    assert ask.heard[0].reason.startswith("The context was too long")


async def test_a_malformed_report_is_asked_for_again_and_an_overlong_one_trimmed(ask):
    moved = {"planned": "a:1", "actual": "a:2", "lines_before": [*"abcdefgh"], "lines_after": []}
    said = json.dumps(DONE["answer"] | {"adaptations": [moved]})
    report = await ask({"text": "That should do it!"}, {"text": f"Here it is: {said} Enjoy."})
    assert report.adaptations[0].lines_before == tuple("cdefgh")


async def test_a_key_for_several_workspaces_names_one(ask, model, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_WORKSPACE_ID", "wrkspc_1")
    await ask(LOOK, DONE)
    assert {headers["anthropic-workspace-id"] for headers in model.headers} == {"wrkspc_1"}


async def test_the_sdks_default_profile_is_a_key(ask, model, monkeypatch, tmp_path):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    assert not can_call_a_model(Settings())
    files = {
        "configs": {"authentication": {"type": "user_oauth"}, "base_url": model.url},
        "credentials": {"type": "oauth_token", "access_token": model.key},
    }
    for folder, content in files.items():
        file = tmp_path / "profiles" / folder / "default.json"
        file.parent.mkdir(parents=True, mode=0o700)
        file.touch(0o600)
        file.write_text(json.dumps(content))
    assert can_call_a_model(Settings())
    assert (await ask(DONE)).status == "SUCCESS"


@pytest.mark.parametrize(
    ("provider", "name"),
    [("bedrock", "us.anthropic.claude-sonnet-5-6"), ("vertex", "claude-sonnet-5-6")],
)
async def test_a_cloud_serves_the_model(provider, name, ask, model, monkeypatch):
    dummies = {
        "AWS_ACCESS_KEY_ID": model.key,
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "CLOUDSDK_AUTH_ACCESS_TOKEN": model.key,
        "CLOUD_ML_REGION": "global",
        "ANTHROPIC_VERTEX_PROJECT_ID": "dummy",
    }
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    for variable, value in dummies.items():
        monkeypatch.setenv(variable, value)

    report = await ask(LOOK, DONE, provider=provider, base_url=model.url, models=[name])

    assert report.status == "SUCCESS" and ask.record.state.usage.dollars > 0
    scheme = "AWS4-HMAC-SHA256" if provider == "bedrock" else "Bearer"
    assert all(headers["authorization"].startswith(scheme) for headers in model.headers)


def test_a_cloud_without_its_extra_says_what_to_install(sample, model, home, tmp_path, monkeypatch):
    (tmp_path / "absent").mkdir()
    (tmp_path / "absent" / "boto3.py").write_text("raise ImportError('No boto3')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "absent"))
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    (home / "config.toml").write_text(f'provider = "bedrock"\nbase_url = "{model.url}"')
    result = sample.ages().ask(*FIX)
    assert result["outcome"] == "error"
    assert "Install `greenloop[bedrock]`" in result["summary"]


async def test_a_proxy_without_its_package_says_what_to_install(ask, model, monkeypatch):
    monkeypatch.setitem(sys.modules, "socksio", None)
    monkeypatch.setenv("all_proxy", model.url.replace("http", "socks5"))
    with pytest.raises(GreenloopError, match=r"Install `greenloop\[socks\]`"):
        await ask()


@pytest.mark.skipif(sys.platform == "win32", reason="it is stopped by a signal")
def test_a_silent_service_is_named_and_cancelling_keeps_the_edits(sample, model):
    model.script(executor=[edit("ages.py", "age > 18", "age >= 18"), {"hang": True}, DONE])
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    command = [sys.executable, "-c", IMPATIENT, *FIX]
    with subprocess.Popen(command, cwd=sample.ages().root, **pipes) as process:
        assert model.hanging.wait(90)
        said = next(line for line in process.stderr if "sent nothing" in line)
        process.terminate()
        process.communicate()
    assert "127.0.0.1 has sent nothing for 1 s" in said
    sample.replace("ages.py", "def is", "# The user's own line.\ndef is")

    result = sample.ask("resume", "--apply")

    assert result["outcome"] == "verified"
    assert (
        sample.read("ages.py")
        == "# The user's own line.\ndef is_adult(age):\n    return age >= 18\n"
    )
