"""`check --quick` in a process that is warm already. It imports none of the engine."""

import os
from argparse import Namespace
from pathlib import Path

from greenloop.cli.output import Output
from greenloop.daemon.client import Call


def check_quickly(arguments: Namespace) -> int | None:
    """The exit status. With None, the command must run the tests itself."""
    is_plain = not (arguments.targets or arguments.all or arguments.watch or arguments.github)
    folder = Path(arguments.folder).expanduser().absolute()
    if not (is_plain and os.path.isdir(folder)):
        return None
    request = {"check": {"folder": str(folder), "python": arguments.python or ""}}
    with Output(arguments.json) as output:
        answer = Call(folder, request, output.status).answer()
        if not (answer and "lines" in answer):
            return None
        for warning in answer["warnings"]:
            output.note(warning)
        if not output.json(summary := answer["summary"]):
            for line in answer["lines"]:
                output.print(line)
            output.verdict(summary)
    return int(summary["outcome"] != "passed")
