"""Another server's squiggle gets a proven fix. ty is asked for diagnostics; gopls pushes them."""

import json

import pytest

from support.programs import put_on_path, use_agent

CASES = {
    "ty": {
        "command": ["ty", "server"],
        "files": {"sizes.py": 'def size() -> int:\n    return len("😀") + 1 and "big"\n'},
        "line": 2,
    },
    "gopls": {
        "command": ["gopls"],
        "files": {
            "sizes.go": 'package sizes\n\nfunc Size() int {\n\treturn /* 😀 */ "big"\n}\n',
            "go.mod": "module example.test/sizes\n\ngo 1.21\n",
        },
        "line": 4,
    },
}


@pytest.mark.parametrize("name", CASES)
async def test_a_squiggle_is_proven_gone(name, sample, editors, home, monkeypatch):
    case = CASES[name]
    put_on_path(monkeypatch, name)
    path, *_ = case["files"]
    settings = f"skip_checks = ['go']\n[checks.server]\ncommand = {json.dumps(case['command'])}\n"
    settings += f"output = 'lsp'\nfiles = ['*.{path[-2:]}']\n"
    sample.write(case["files"] | {"greenloop.toml": settings})
    (found,) = sample.ask("check")["findings"]
    assert (found["source"], found["path"], found["line"]) == ("server", path, case["line"])

    use_agent(home, f"advance({path!r}, '\"big\"', '2.5', '2')")
    editor = await editors(sample.root)
    squiggle = {key: found[key] for key in ("path", "line", "code", "message")}
    result = await editor.finish(
        "fix", diagnostics=[squiggle | {"source": "another", "id": "theirs"}], executor="mine"
    )
    assert [each["verdict"] for each in result["attempts"]] == ["failure", "success"]
    assert (result["outcome"], result["proof"]["fixed"]) == ("verified", [found["id"]])
