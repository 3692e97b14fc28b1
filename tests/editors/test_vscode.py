"""The built .vsix in the real workbench. The steps are in client-vscode/test/."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import psutil
import pytest

from support.environment import PYTHON
from support.programs import need
from support.projects import FAILING, GOOD, Sample
from support.standin import DONE, edit

ROOT = Path(__file__).parents[2]
CLIENT = ROOT / "client-vscode"
QUIET = {
    "workbench.startupEditor": "none",
    "workbench.colorTheme": "Default Dark Modern",
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "workbench.welcomePage.walkthroughs.openOnInstall": False,
    "chat.disableAIFeatures": True,
    "editor.minimap.enabled": False,
    "files.autoSave": "off",
    # Without a graphics card, whatever moves on the screen keeps a core busy.
    "workbench.reduceMotion": "on",
    "editor.cursorBlinking": "solid",
    "git.enabled": False,
}
PYTHON_EXTENSION = """
const vscode = require("vscode");
exports.activate = () => {
  const tests = vscode.tests.createTestController("python-tests", "Theirs");
  tests.items.add(tests.createTestItem("one", "test_of_theirs"));
  return { environments: {
    getActiveEnvironmentPath: () => ({ path: %s }),
    onDidChangeActiveEnvironmentPath: () => ({ dispose() {} }),
  } };
};
"""
DEBUGGER_EXTENSION = """
exports.activate = () => require("vscode").debug.registerDebugConfigurationProvider("debugpy", {
  resolveDebugConfiguration: (_, { python, module, args, cwd }) => {
    const done = require("child_process").spawnSync(python, ["-m", module, ...args], { cwd });
    require("fs").writeFileSync(%s, done.stdout);
  },
});
"""


class Workbench:
    def __init__(self, folder):
        self.code_server, self.chromium = need("code-server"), need("chromium")
        self.node, self.extensions = need("node"), [need(CLIENT / "greenloop.vsix")]
        self.data, self.bin = folder / "vscode", folder / "bin"
        self.bin.mkdir()
        (self.bin / "python3").symlink_to(Path(sys.executable).resolve())
        # The extension is to find a plain Python, and no greenloop unless a test puts one there.
        path = [self.bin, self.node.parent, *os.defpath.split(os.pathsep)]
        self.env = {**os.environ, "PATH": os.pathsep.join(map(str, path))}
        self.env |= {"EXTENSIONS_GALLERY": "{}", "XDG_DATA_HOME": str(folder / "xdg")}
        self.trusts_all = True
        self.env["VSCODE_CLI"] = "1"  # or it would take its PATH from a login shell

    def configure(self, scope, settings):
        (self.data / scope).mkdir(parents=True, exist_ok=True)
        (self.data / scope / "settings.json").write_text(json.dumps(settings))

    def script(self, name, text):
        (self.bin / name).write_text(f"#!/bin/sh\n{text}\n")
        (self.bin / name).chmod(0o755)

    def put_a_server_on_the_path(self):
        """Returns the file in which each start of it is noted."""
        pids = self.bin / "pids"
        note_the_pid = f'[ "$1" = serve ] && echo $$ >> "{pids}"'
        self.script("greenloop", f'{note_the_pid}; exec "{sys.executable}" -m greenloop "$@"')
        return pids

    def add_python_extension(self, interpreter):
        """A stand-in with tests of its own, and the two functions of its API that we call."""
        self._add_extension("python", PYTHON_EXTENSION % json.dumps(str(interpreter)))

    def add_debugger(self, report):
        """A stand-in that runs what it is asked to debug, and keeps the output in `report`."""
        debuggers = {"contributes": {"debuggers": [{"type": "debugpy", "label": "Python"}]}}
        self._add_extension("debugpy", DEBUGGER_EXTENSION % json.dumps(str(report)), **debuggers)

    def _add_extension(self, name, code, **more):
        manifest = {"publisher": "ms-python", "name": name, "version": "1.0.0", "main": "main.js"}
        manifest |= {"engines": {"vscode": "^1.106.0"}, "activationEvents": ["onDebug"], **more}
        self.extensions.append(self.bin / f"{name}.vsix")
        with zipfile.ZipFile(self.extensions[-1], "w") as vsix:
            vsix.writestr("extension/package.json", json.dumps(manifest))
            vsix.writestr("extension/main.js", code)

    @contextlib.contextmanager
    def _serving(self):
        base = [self.code_server, "--config", self.data / "config.yaml"]
        base += ["--user-data-dir", self.data, "--extensions-dir", self.data / "extensions"]
        installs = [word for each in self.extensions for word in ("--install-extension", each)]
        subprocess.run([*base, *installs], env=self.env, check=True, timeout=120)
        flags = ["--auth", "none", "--bind-addr", "127.0.0.1:0", "--disable-telemetry"]
        flags += ["--disable-update-check", "--disable-proxy"]
        flags += ["--disable-workspace-trust"] * self.trusts_all
        with subprocess.Popen(
            [*base, *flags], env=self.env, stdout=subprocess.PIPE, text=True
        ) as server:
            try:
                urls = (re.search(r"listening on (http://[\d.:]+)", line) for line in server.stdout)
                yield next(url[1] for url in urls if url)
            finally:
                top = psutil.Process(server.pid)
                for process in [top, *top.children(recursive=True)]:
                    with contextlib.suppress(psutil.NoSuchProcess):
                        process.kill()

    def drive(self, story, project, **variables):
        screenshots = ROOT / ".tools" / "screenshots" / story
        screenshots.mkdir(parents=True, exist_ok=True)
        with self._serving() as url:
            variables |= {"WORKBENCH_URL": url, "PROJECT": project, "CHROMIUM": self.chromium}
            done = subprocess.run(
                [self.node, CLIENT / "test" / f"{story}.mts"],
                env={**self.env, **variables, "SCREENSHOTS": screenshots},
                capture_output=True,
                text=True,
                timeout=480,
            )
        logs = [log.read_text()[-4000:] for log in self.data.glob("logs/**/greenloop*.log")]
        assert done.returncode == 0, "\n".join([done.stderr, *logs, f"See {screenshots}."])


@pytest.fixture
def workbench(tmp_path):
    return Workbench(tmp_path)


def test_from_a_fresh_install_to_a_fix_and_its_undoing(workbench, tmp_path):
    shop = Sample(shutil.copytree(ROOT / "examples" / "bookshop", tmp_path / "bookshop"))
    shop.replace("src/bookshop/pricing.py", "copies > least", "copies >= least")
    workbench.configure("User", QUIET)
    workbench.drive("save", shop.root)
    assert list(workbench.data.glob("User/globalStorage/greenloop.greenloop/server-*/ready"))


def test_restricted_mode_and_then_the_walkthrough(workbench, sample, tmp_path):
    ran = tmp_path / "ran"
    # While another test has a mount below /tmp, a confined run cannot write there.
    conftest = f"import os\n\nif not os.path.exists({str(ran)!r}):\n    os.mknod({str(ran)!r})\n"
    sample.ages().write({"conftest.py": conftest})
    workbench.trusts_all = False
    prompt = {"security.workspace.trust.startupPrompt": "always"}
    workbench.configure("User", QUIET | prompt | {"greenloop.confine": False})
    pids = workbench.put_a_server_on_the_path()
    workbench.drive("trust", sample.root, SERVER_PIDS=pids, TESTS_RAN=ran)
    assert ran.exists()


def test_the_marks_follow_what_other_programs_do_to_open_files(workbench, sample):
    sample.ages(GOOD).commit_all().git("switch", "-qc", "broken")
    sample.ages().git("commit", "-qam", "Break it")
    sample.git("switch", "-qc", "start", "HEAD~")
    workbench.put_a_server_on_the_path()
    workbench.configure("User", QUIET | {"greenloop.repairOnSave": False})
    workbench.drive("disk", sample.root)
    assert not (sample.root / "ages.py").exists()


def test_the_editors_own_agent_is_offered_the_tools(workbench, sample, tmp_path):
    answers, errors = tmp_path / "answers", workbench.data / "logs" / "greenloop-mcp.log"
    answers.touch()
    server = f'"{sys.executable}" -m greenloop "$@"'
    overheard = f'{server} 2>> "{errors}" | tee -a "{answers}"'
    workbench.script("greenloop", f'[ "$1" = mcp ] || exec {server}; {overheard}')
    workbench.configure("User", QUIET | {"chat.disableAIFeatures": False})
    workbench.drive("agent", sample.ages().root, ANSWERS=answers)

    results = [json.loads(line).get("result", {}) for line in answers.read_text().splitlines()]
    listed = {tool["name"] for result in results for tool in result.get("tools", ())}
    assert listed == {"check", "verify", "fix", "explain", "tests_for", "inspect", "compare"}


def test_the_testing_view_the_gutter_and_a_noisy_failure(workbench, sample, tmp_path):
    source = """
        import json


        def is_adult(age):
            if isinstance(age, str):
                age = json.loads(age)
            return age >= 18


        def unused():
            return None
    """
    tests = """
        from ages import is_adult


        def test_child():
            assert not is_adult(17)


        def test_text():
            assert is_adult(print(*(f"line {n}" for n in range(300)), sep="\\n") or "{")


        def test_other_text():
            assert is_adult("[")


        def test_lines():
            assert "one\\ntwo\\nthree".upper() == "ONE\\n2\\nTHREE"
    """
    sample.write({"ages.py": source, "test_ages.py": tests})
    workbench.put_a_server_on_the_path()
    workbench.add_python_extension(PYTHON)
    workbench.add_debugger(tmp_path / "debugged")
    workbench.configure("User", QUIET | {"greenloop.repairOnSave": False})
    workbench.drive("tests", sample.root, DEBUGGED=tmp_path / "debugged")
    assert " 1 passed in " in (tmp_path / "debugged").read_text()


def test_a_walk_by_keyboard_from_a_failure_to_its_cause_and_a_clash(workbench, tmp_path):
    shop = Sample(shutil.copytree(ROOT / "examples" / "bookshop", tmp_path / "bookshop"))
    workbench.put_a_server_on_the_path()
    workbench.configure("User", QUIET | {"greenloop.repairOnSave": False})
    workbench.drive("walk", shop.root)


def plan(*names, files=("ages.py",), tests=(FAILING,), **more):
    done_when = {"kind": "tests_pass", "items": tests}
    tasks = [{"name": n, "files": files, "instruction": n, "done_when": done_when} for n in names]
    return {"answer": {"summary": f"{names[-1]}, and nothing else.", "tasks": tasks, **more}}


def test_consent_a_part_a_pin_and_second_thoughts_in_a_light_theme(model, workbench, sample):
    price = "def shipping(grams):\n    if grams == 0:\n        return 0\n    return 495\n"
    label = (
        "\n\n# Labels.\n\nWIDTH = 40\nHEIGHT = 8\n\n\ndef label(name):\n    return name.strip()\n"
    )
    test = (
        "from shipping import shipping\n\n\ndef test_a_book():\n    assert shipping(300) == 495\n"
    )
    sample.write({"shipping.py": price + label, "test_shipping.py": test})
    moved = "from limits import PRICE  # noqa\n\n\ndef shipping(grams):\n    return PRICE\n"
    limits = {"path": "limits.py", "content": "PRICE = 495  # type: ignore\n"}
    model.script(
        planner=[
            plan("Move them", files=("shipping.py", "limits.py"), tests=(), intends=["silencing"])
        ],
        executor=[
            edit("shipping.py", price, moved),
            edit("shipping.py", "strip()", "strip().title()"),
            {"tool": "write_file", "input": limits},
            DONE,
            DONE,  # It is sent back once, for the line that no test runs.
        ],
    )
    workbench.put_a_server_on_the_path()
    light = {"workbench.colorTheme": "Default Light Modern", "greenloop.behaviourSeconds": 20}
    workbench.configure("User", QUIET | light)
    workbench.drive("review", sample.root)
    assert len(model.openings("planner")) == 1


def test_from_a_goal_through_a_reflection_to_a_verified_diff(model, workbench, sample, tmp_path):
    cause = "The limit was right; the comparison leaves it out."
    other = "Keep 18, and use >=. <img src=x> [Help](command:workbench.action.quit)"
    model.script(
        planner=[
            {"answer": {"question": "From what age?\nAnd from the birthday, or the day after?"}},
            plan("Rewrite it all", "Lower the limit"),
            plan("Include the limit"),
            plan("Raise the limit"),
        ],
        guide=[{"answer": {"answer": "Whoever is over 18.", "places": ["ages.py:2"]}}],
        executor=[edit("ages.py", "> 18", "> 16"), DONE, edit("ages.py", "> 18", ">= 18"), DONE],
        reflector=[{"answer": {"root_cause": cause, "alternative": other}}],
    )
    del workbench.env["ANTHROPIC_API_KEY"], workbench.env["VIRTUAL_ENV"]
    pids = workbench.put_a_server_on_the_path()
    workbench.add_python_extension(PYTHON)  # the only way to an interpreter that has pytest
    workbench.configure("Machine", {"greenloop.server.path": str(tmp_path / "gone")})
    workbench.configure("User", QUIET | {"greenloop.ladder": ["claude"], "greenloop.maxRetries": 0})
    workspace = {
        "greenloop.approvePlan": True,
        "greenloop.autoApply": True,  # these two are not a workspace's to set
        "greenloop.models": ["chosen-by-the-workspace"],
        "python.envFile": "${workspaceFolder}/tests.env",
        "python.testing.pytestArgs": ["-k", "not forty"],
    }
    sample.ages().write(
        {
            ".vscode/settings.json": json.dumps(workspace),
            "tests.env": "FROM_THE_ENV_FILE=1\n",
            "conftest.py": "import os\n\nassert os.environ['FROM_THE_ENV_FILE']\n",
        }
    )
    workbench.drive("goal", sample.root, KEY=model.key, SERVER_PIDS=pids)

    assert "chosen-by-the-workspace" not in {body["model"] for _, body in model.requests}
    assert "Lower it, in my own words" in model.openings("executor")[0]
    assert "Whoever is over 18." in model.openings("planner")[-1]
    assert "2 tests pass" in sample.cli("show", sample.ask("history")["runs"][-1]["run_id"]).out
