"""The entry point. It imports only what the command needs."""

import gc
import os
import sys
from typing import NoReturn


def _answer_a_hook(python: str) -> NoReturn:
    from greenloop.cli.hook import answer_an_event

    status = answer_an_event(python)
    gc.freeze()
    sys.exit(status)


def main() -> NoReturn:
    gc.set_threshold(250_000)  # Imports make many objects and no garbage.
    if sys.argv[1:] == ["hook"]:  # An agent waits for this after every edit.
        _answer_a_hook("")
    from greenloop.cli.grammar import parser

    arguments = parser().parse_args()
    if getattr(arguments, "python", None) and os.path.exists(arguments.python):
        arguments.python = os.path.abspath(arguments.python)  # It is used from other folders.
    try:
        if arguments.command == "serve":
            from greenloop.lsp.server import serve

            serve()
        if arguments.command == "mcp":
            from greenloop.mcp.server import serve_tools

            serve_tools(arguments.folder, arguments.python or "", arguments.text_only)
        if arguments.command == "hook":
            _answer_a_hook(arguments.python or "")
        if arguments.command == "completion":
            from greenloop.cli.completion import script

            print(script(parser(), arguments.shell))
            sys.exit(0)
        if arguments.command == "check" and arguments.quick:
            from greenloop.cli.quick_check import check_quickly

            if (status := check_quickly(arguments)) is not None:
                sys.exit(status)
        from greenloop.cli.commands import execute

        sys.exit(execute(arguments))
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:  # Its reader has gone, as with `| head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    finally:
        gc.freeze()  # Or Python would spend a tenth of a second on garbage as it exits.
