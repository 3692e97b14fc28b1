"""Ways to reach the model. Every credential is a dummy, and every address is the stand-in's."""

import json
import subprocess
import sys

import pytest

from support.standin import DONE, edit

IMPATIENT = """
from greenloop.agents.claude import gateway
from greenloop.cli.main import main

gateway.SILENT_SECONDS = 1
main()
"""
FIX = ("fix", "--executor", "claude")


@pytest.fixture
def fixing(sample, model):
    model.script(executor=[edit("ages.py", "age > 18", "age >= 18"), DONE])
    return sample.ages()


def test_a_key_for_several_workspaces_names_one(fixing, model, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_WORKSPACE_ID", "wrkspc_1")
    assert fixing.ask(*FIX)["outcome"] == "verified"
    assert {headers["anthropic-workspace-id"] for headers in model.headers} == {"wrkspc_1"}


def test_the_sdks_default_profile_is_a_key(fixing, model, monkeypatch, tmp_path):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    assert "needs a key" in fixing.ask(*FIX)["summary"]
    files = {
        "configs": {"authentication": {"type": "user_oauth"}, "base_url": model.url},
        "credentials": {"type": "oauth_token", "access_token": model.key},
    }
    for folder, content in files.items():
        file = tmp_path / "profiles" / folder / "default.json"
        file.parent.mkdir(parents=True, mode=0o700)
        file.touch(0o600)
        file.write_text(json.dumps(content))
    result = fixing.ask(*FIX)
    assert result["outcome"] == "verified", result["summary"]


@pytest.mark.parametrize(
    ("provider", "name"),
    [("bedrock", "us.anthropic.claude-sonnet-5-6"), ("vertex", "claude-sonnet-5-6")],
)
def test_a_cloud_serves_the_model(provider, name, fixing, model, home, monkeypatch):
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
    settings = {"provider": provider, "base_url": model.url, "models": [name]}
    lines = [f"{key} = {json.dumps(value)}\n" for key, value in settings.items()]
    with (home / "config.toml").open("a") as config:
        config.writelines(lines)

    result = fixing.ask(*FIX)

    assert result["outcome"] == "verified", result["summary"]
    assert result["usage"]["dollars"] > 0
    scheme = "AWS4-HMAC-SHA256" if provider == "bedrock" else "Bearer"
    assert all(headers["authorization"].startswith(scheme) for headers in model.headers)


def without(package, tmp_path, monkeypatch):
    (tmp_path / "absent").mkdir()
    (tmp_path / "absent" / f"{package}.py").write_text(f"raise ImportError('No {package}')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "absent"))


def test_a_cloud_without_its_extra_says_what_to_install(sample, model, home, tmp_path, monkeypatch):
    without("boto3", tmp_path, monkeypatch)
    (home / "config.toml").write_text(f'provider = "bedrock"\nbase_url = "{model.url}"')
    result = sample.ages().ask(*FIX)
    assert result["outcome"] == "error"
    assert "Install `greenloop[bedrock]`" in result["summary"]


def test_a_proxy_without_its_package_says_what_to_install(sample, model, tmp_path, monkeypatch):
    without("socksio", tmp_path, monkeypatch)
    monkeypatch.setenv("all_proxy", model.url.replace("http", "socks5"))
    result = sample.ages().ask(*FIX)
    assert result["outcome"] == "error"
    assert "Install `greenloop[socks]`" in result["summary"]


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
