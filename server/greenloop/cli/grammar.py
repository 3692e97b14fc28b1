"""The command line's grammar. It imports none of the engine."""

import argparse
import json
import sys
from typing import NoReturn

from greenloop import __version__

_SWITCHES = {
    "--apply": "write the result to your files if it holds",
    "--commit": "apply it, and make one git commit for each task",
    "--allow-unproven": "treat `unproven` as good enough",
    "--allow-empty": "pass if nothing differs, as a hook or a CI job needs",
    "--allow-test-changes": "let it change what tests expect",
    "--remove": "take greenloop out again",
    "--dry-run": "show the change, and write nothing",
    "--text-only": "leave out the JSON, for agents that would read it in place of the text",
    "--no-confine": "run the changed code unconfined, as you would your own",
    "--require-green": "count a test that failed before the change too",
    "--same-behaviour": "fail if any call is seen to end otherwise than before",
    "--propose": "pay a model to look for calls that end otherwise than before",
    "--old": "pin what the code did before, and not what it does now",
    "--quick": "run only what your changes can affect, for a provisional verdict",
    "--all": "also learn anew what each test touches",
    "--watch": "check again whenever a file changes",
    "--attempts": "print each attempt's own report",
}
_OPTIONS = {
    "--python": ("PATH", "the project's interpreter, if not the one found"),
    "--executor": ("NAME", "builtin, claude, claude-code, codex, gemini, aider or your own"),
    "--allow": ("ID_OR_KIND", "consent to one item, or to a kind; repeatable"),
    "--call": ("TEXT", "only the calls with this text in them"),
    "--only": ("PATH", "take just this file, folder or FILE:HUNK, once that is proven; repeatable"),
    "--plan": ("FILE", "follow this plan, as `greenloop plan` saved it"),
    "--after": ("RUN", "follow up this run, applied or not"),
    "--answer": ("TEXT", "your answer to its question"),
    "--refuse": ("REASON", "refuse what needs consent, and say why"),
    "run_id": ("RUN", "a run's id; by default the latest"),
}
_UNSET = ("goal", "after", "against", "allow", "executor", "plan")
_JSON = "print one JSON object on stdout"
_GITHUB = "for GitHub Actions: annotate each finding, and write the job's summary"
_TOOLS = ("claude", "codex", "cursor", "vscode", "pre-commit", "github")
_GOAL = "what should change, in words"
_RESUMING = "--python --allow-test-changes --allow --no-confine --apply --commit --allow-unproven"
_PROVING = f"{_RESUMING} --require-green --same-behaviour"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        text = f"{message}. See `{self.prog} --help`."
        if "--json" in sys.argv:
            blank = {"version": 1, "kind": "usage", "run_id": None, "diff": "", "findings": []}
            print(json.dumps({**blank, "outcome": "error", "summary": text}))
        # To an agent, the status 2 of a hook means that it must go on working.
        self.exit(1 if sys.argv[1:2] == ["hook"] else 2, f"error: {text}\n")


def _add(command: argparse.ArgumentParser, name: str) -> None:
    if name in _SWITCHES:
        command.add_argument(name, action="store_true", help=_SWITCHES[name])
    else:
        (metavar, text), nargs = _OPTIONS[name], "?" if name == "run_id" else None
        action = "append" if name in ("--allow", "--only") else "store"
        command.add_argument(name, action=action, nargs=nargs, metavar=metavar, help=text)


def parser() -> argparse.ArgumentParser:
    top = _Parser(
        prog="greenloop",
        description="Edits arrive proven: changes are made and tested in a private copy first.",
        epilog="Exit status: 0 for verified, passed, planned and answered; 2 for error; "
        "130 for cancelled; 1 otherwise.",
    )
    top.add_argument("--version", action="version", version=f"greenloop {__version__}")
    # What a command does not take counts as not given.
    top.set_defaults(**{flag[2:].replace("-", "_"): False for flag in _SWITCHES})
    top.set_defaults(github=False, staged=False, **dict.fromkeys(_UNSET))
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, text: str, arguments: str = "") -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=text, description=text[0].upper() + text[1:] + ".")
        sub.add_argument("-C", dest="folder", metavar="DIR", default=".", help="where to start")
        if name != "mcp":
            output = sub.add_mutually_exclusive_group()
            output.add_argument("--json", action="store_true", help=_JSON)
        if name in ("check", "verify"):
            output.add_argument("--github", action="store_true", help=_GITHUB)
        for argument in arguments.split():
            _add(sub, argument)
        return sub

    serve = commands.add_parser("serve", help="run the language server on stdio")
    serve.add_argument("--stdio", action="store_true", help="accepted for editors that add it")
    flags = "--python --allow-unproven --quick --all --watch"
    check = command("check", "run all the checks, the likeliest failures first", flags)
    check.add_argument("targets", nargs="*", metavar="PATH", help="check just these files or tests")
    flags = f"--executor {_PROVING}"
    fix = command("fix", "fix failing tests, or diagnostics if no test fails", flags)
    fix.add_argument("targets", nargs="*", metavar="TARGET", help="a test id or a path")
    run = command("run", "work towards a goal", f"{flags} --plan --after")
    run.add_argument("goal", nargs="?", default="", metavar="GOAL", help=_GOAL)
    flags = "--python --executor --after"
    plan = command("plan", "show the plan for a goal, without running it", flags)
    plan.add_argument("goal", metavar="GOAL", help=_GOAL)
    text = "answer a question about the code, and change nothing"
    ask = command("ask", text, "--python --executor --no-confine --after")
    ask.add_argument("goal", metavar="QUESTION", help="what you want to know")
    text = "prove a unified diff, or your uncommitted work, without touching the tree"
    verify = command("verify", text, f"{_PROVING} --allow-empty --propose")
    subject = verify.add_mutually_exclusive_group(required=True)
    subject.add_argument("patch", nargs="?", metavar="PATCH", help="a file, or - for stdin")
    text = "prove the working tree against this commit, such as HEAD"
    subject.add_argument("--against", metavar="REF", help=text)
    text = "prove what is staged against HEAD, as for a commit hook"
    subject.add_argument("--staged", action="store_true", help=text)
    flags = "run_id --old --call --python --no-confine --apply --commit --allow-unproven"
    command("pin", "write and prove tests for the differences that a run has shown", flags)
    command("history", "list this workspace's runs")
    command("show", "show a run's plan, attempts, diff, proof and cost", "run_id --attempts")
    flags = "run_id --only --python --commit --allow-unproven --no-confine"
    command("apply", "write a run's result to your files", flags)
    flags = f"run_id {_RESUMING} --executor --answer --refuse"
    command("resume", "go on with a run that stopped, with the flags that it had", flags)
    steer = command("steer", "add a word to a run that is going", "run_id")
    steer.add_argument("words", metavar="TEXT", help="what its next step should know")
    command("undo", "revert an applied run, keeping your later edits", "run_id")
    grant = command("grant", "let this workspace's tests reach something, or list what they may")
    text = "network, database, a path, env:NAME for a secret variable, or unconfined"
    grant.add_argument("grants", nargs="*", metavar="WHAT", help=text)
    grant.add_argument("--remove", action="store_true", help="take these back; with none, all")
    command("stats", "figures over this workspace's runs")
    command("doctor", "show what is set up and what is missing", "--python")
    text = "add greenloop to a coding agent, to pre-commit or to GitHub"
    init = command("init", text, "--remove --dry-run")
    init.add_argument("target", choices=_TOOLS, metavar="TARGET", help=", ".join(_TOOLS))
    command("mcp", "run the MCP server for a coding agent, on stdio", "--python --text-only")
    hook = commands.add_parser("hook", help="answer a coding agent's hook event, read from stdin")
    _add(hook, "--python")
    completion = commands.add_parser("completion", help="print a shell's completion script")
    completion.add_argument("shell", choices=("bash", "zsh", "fish", "tcsh"), help="your shell")
    return top
