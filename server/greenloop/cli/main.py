"""The command line's grammar, and its entry point. It imports the engine only once it is needed."""

import argparse
import gc
import json
import sys
from collections.abc import Sequence
from typing import NoReturn

from greenloop import __version__

_FLAGS: dict[str, dict[str, object]] = {
    "--python": {"metavar": "PATH", "help": "the project's interpreter, if not the one found"},
    "--executor": {"metavar": "NAME", "help": "builtin, claude, aider or one that you configured"},
    "--apply": {"action": "store_true", "help": "write the result to your files if it is verified"},
    "--commit": {"action": "store_true", "help": "apply it, and make one git commit for each task"},
    "--allow-unproven": {"action": "store_true", "help": "treat `unproven` as good enough"},
    "--allow-test-changes": {"action": "store_true", "help": "let it change what tests expect"},
}
_GITHUB = "also print each finding as an annotation of GitHub Actions"
_DELIVERY = ("--apply", "--commit", "--allow-unproven")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        text = f"{message}. See `{self.prog} --help`."
        if "--json" in sys.argv:
            blank = {"version": 1, "kind": "usage", "run_id": None, "diff": "", "findings": []}
            print(json.dumps({**blank, "outcome": "error", "summary": text}))
        self.exit(2, f"error: {text}\n")


def parser() -> argparse.ArgumentParser:
    top = _Parser(
        prog="greenloop",
        description="Edits arrive proven: changes are made and tested in a private copy first.",
        epilog="Exit status: 0 for verified, passed and planned; 2 for error; 130 for cancelled; "
        "1 otherwise.",
    )
    top.add_argument("--version", action="version", version=f"greenloop {__version__}")
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, text: str, *flags: str, on_run: bool = False) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=text, description=text[0].upper() + text[1:] + ".")
        sub.add_argument("-C", dest="folder", metavar="DIR", default=".", help="the workspace")
        output = sub.add_mutually_exclusive_group()
        output.add_argument("--json", action="store_true", help="print one JSON object on stdout")
        if name in ("check", "verify"):
            output.add_argument("--github", action="store_true", help=_GITHUB)
        for flag in flags:
            sub.add_argument(flag, **_FLAGS[flag])  # type: ignore[arg-type]
        if on_run:
            sub.add_argument(
                "run_id", nargs="?", metavar="RUN", help="a run's id; by default the latest"
            )
        return sub

    serve = commands.add_parser("serve", help="run the language server on stdio")
    serve.add_argument("--stdio", action="store_true", help="accepted for editors that add it")

    check = command(
        "check", "run what changed or failed since the last check", "--python", "--allow-unproven"
    )
    check.add_argument("targets", nargs="*", metavar="PATH", help="check just these files or tests")
    check.add_argument("--all", action="store_true", help="run everything")
    check.add_argument("--watch", action="store_true", help="check again whenever a file changes")

    fix = command("fix", "fix failing tests, or diagnostics if no test fails", *_FLAGS)
    fix.add_argument("targets", nargs="*", metavar="TARGET", help="a test id or a path")

    run = command("run", "work towards a goal", *_FLAGS)
    run.add_argument(
        "goal", nargs="?", default="", metavar="GOAL", help="what should change, in words"
    )
    run.add_argument(
        "--plan", metavar="FILE", help="follow this plan, as `greenloop plan` saved it"
    )

    plan = command("plan", "show the plan for a goal, without running it", "--python", "--executor")
    plan.add_argument("goal", metavar="GOAL", help="what should change, in words")

    verify = command(
        "verify",
        "prove a unified diff, or your uncommitted work, without touching the tree",
        "--python",
        "--allow-test-changes",
        *_DELIVERY,
    )
    subject = verify.add_mutually_exclusive_group(required=True)
    subject.add_argument("patch", nargs="?", metavar="PATCH", help="a file, or - for stdin")
    subject.add_argument(
        "--against", metavar="REF", help="prove the working tree against this commit, such as HEAD"
    )

    command("history", "list this workspace's runs")
    show = command("show", "show a run's plan, attempts, diff, proof and cost", on_run=True)
    show.add_argument("--attempts", action="store_true", help="print each attempt's own report")
    command("apply", "write a run's result to your files", "--python", *_DELIVERY[1:], on_run=True)
    resume = command(
        "resume",
        "go on with a run that stopped",
        "--python",
        "--allow-test-changes",
        *_DELIVERY,
        on_run=True,
    )
    resume.add_argument("--answer", default="", metavar="TEXT", help="your answer to its question")
    command("undo", "revert an applied run, keeping your later edits", on_run=True)
    command("stats", "figures over this workspace's runs")
    command("doctor", "show what is set up and what is missing", "--python")
    completion = commands.add_parser("completion", help="print a shell's completion script")
    completion.add_argument("shell", choices=("bash", "zsh", "fish", "tcsh"), help="your shell")
    return top


def main(argv: Sequence[str] | None = None) -> NoReturn:
    gc.set_threshold(50_000)  # imports make many objects and no garbage
    arguments = parser().parse_args(argv)
    try:
        if arguments.command == "serve":
            from greenloop.lsp.server import serve

            serve()
        if arguments.command == "completion":
            from greenloop.cli.completion import script

            print(script(parser(), arguments.shell))
            sys.exit(0)
        from greenloop.cli.commands import execute

        sys.exit(execute(arguments))
    except KeyboardInterrupt:
        sys.exit(130)
