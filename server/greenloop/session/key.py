"""Takes an API key while the process runs, so that setting one interrupts nothing."""

import os

from greenloop.core.errors import GreenloopError

_NAME = "ANTHROPIC_API_KEY"


def use_key(key: str) -> None:
    """It is kept in memory alone. An empty one removes it."""
    key = key.strip()
    if not (key.isascii() and key.isprintable()) or " " in key:
        raise GreenloopError("That is no API key: it has a space or a special character in it.")
    if key:
        os.environ[_NAME] = key
    else:
        os.environ.pop(_NAME, None)
