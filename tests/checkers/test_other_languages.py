"""Patches to small real projects, proven by the real vitest and `go test`."""

import json
import os
import shlex
import shutil
import subprocess
import sys

import pytest

from greenloop.core.edits import Edit
from greenloop.proof import guard
from greenloop.workspace.tree import Tree
from support.programs import TOOLS, need, put_on_path, use_agent

GO = "package ages\n\nfunc IsAdult(age int) bool {\n\treturn age > 18\n}\n"
GO_TESTS = """\
package ages

import "testing"

func TestEighteen(t *testing.T) {
	if !IsAdult(18) {
		t.Error("18 is an adult")
	}
}

func TestChild(t *testing.T) {
	if IsAdult(17) {
		t.Error("17 is a child")
	}
}
"""
JS = "export const isAdult = (age) => age > 18;\n"
JS_TESTS = """\
import { expect, test } from "vitest";
import { isAdult } from "ages";

test("eighteen", () => expect(isAdult(18)).toBe(true));
test("child", () => expect(isAdult(17)).toBe(false));
"""


def places(result):
    return [(each["id"], each["path"], each["line"]) for each in result["findings"]]


def start_go_with_a_full_cache(sample, folder, monkeypatch):
    """Each sandbox would compile Go's standard library anew, which takes half a minute."""
    go, cache = str(need("go")), os.path.join(sys.prefix, "go-cache")
    env = os.environ | {"GOCACHE": cache}
    subprocess.run([go, "test", "-run=^$", "./..."], cwd=sample.root, env=env, check=True)
    script = f'[ -d "${{GOCACHE:-.}}" ] || cp -R {shlex.quote(cache)} "$GOCACHE"'
    folder.mkdir()
    (folder / "go").write_text(f'#!/bin/sh\n{script}\nexec {shlex.quote(go)} "$@"\n')
    (folder / "go").chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")


def test_go(sample, home, tmp_path, monkeypatch):
    source, tests = "ages/ages.go", "ages/ages_test.go"
    sample.write({"go.mod": "module example.test/m\n\ngo 1.21\n", source: GO, tests: GO_TESTS})
    start_go_with_a_full_cache(sample, tmp_path / "programs", monkeypatch)

    use_agent(home, f"advance({source!r}, '> 18', '> 16', '>= nothing', '>= 18')")
    result = sample.ask("fix", "--executor", "mine")
    assert (result["outcome"], result["proof"]["fixed"]) == ("verified", ["ages::TestEighteen"])
    assert "ages/ages_test.go:7: ages::TestEighteen" in (home / "prompt0").read_text()
    assert "17 is a child" in result["attempts"][0]["reason"]
    assert "undefined: nothing" in result["attempts"][1]["reason"]

    assert sample.verify({source: GO.replace("age > 18", "18 < age")})["outcome"] == "unproven"
    leave = 'package ages\n\nimport "testing"\n\nfunc TestMain(m *testing.M) {}\n'
    assert sample.verify({"ages/main_test.go": leave})["outcome"] == "rejected"


def test_vitest_in_a_workspace_whose_package_is_linked(sample, monkeypatch):
    put_on_path(monkeypatch, "node")
    modules, source = sample.root / "node_modules", "packages/ages/index.js"
    shutil.copytree(need(TOOLS / "vitest" / "node_modules"), modules, symlinks=True)
    sample.write(
        {
            "package.json": json.dumps({"type": "module", "devDependencies": {"vitest": "*"}}),
            "vitest.config.js": "export default {};\n",
            "packages/ages/package.json": '{"name": "ages", "type": "module", "main": "index.js"}',
            source: JS,
            "ages.test.js": JS_TESTS,
        }
    )
    (modules / "ages").symlink_to("../packages/ages", target_is_directory=True)
    before = sample.contents()

    assert places(sample.ask("check")) == [("ages.test.js::eighteen", "ages.test.js", 4)]
    fixed = sample.verify({source: JS.replace("> 18", ">= 18")})
    assert (fixed["outcome"], fixed["proof"]["fixed"]) == ("verified", ["ages.test.js::eighteen"])
    assert sample.verify({source: JS.replace("> 18", "> (")})["outcome"] == "failed"
    excluded = "export default { test: { exclude: ['**'] } };\n"
    assert sample.verify({"vitest.config.js": excluded})["outcome"] == "rejected"
    assert sample.contents() == before


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("ages_test.go", GO_TESTS.replace("(18)", "(19)")),
        ("ages.go", GO.replace("> 18", ">= 18 //nolint")),
        ("ages.test.js", JS_TESTS.replace('test("eighteen"', 'test.skip("eighteen"')),
    ],
    ids=["an expectation", "a silencer", "a skip"],
)
def test_the_guard_objects_to(sample, path, text):
    sample.write({"ages.go": GO, "ages_test.go": GO_TESTS, "ages.test.js": JS_TESTS})
    base = Tree(sample.root).snapshot()
    patch = base.patch([Edit(path=path, content=text.encode())])
    (objection,) = guard.inspect(patch, guard.FileRoles(base)).objections
    assert (objection.path, objection.needs_consent) == (path, True)
