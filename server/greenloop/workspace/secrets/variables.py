"""Reads env files, and takes secrets out of the environment that a program is given."""

import io
import logging
import os
from collections.abc import Container, Mapping

from dotenv import dotenv_values

from greenloop.workspace.secrets.names import PRIVATE_KEY, SECRET_NAME, TOKEN, URL_PASSWORD
from greenloop.workspace.text import read_text

_SHORTEST = 8  # A shorter value, such as "1" or "test", would match by chance.


def read_env_file(data: bytes) -> dict[str, str]:
    logging.getLogger("dotenv").setLevel(logging.ERROR)  # an .envrc is mostly shell, to it
    values = dotenv_values(stream=io.StringIO(read_text(data)))
    return {name: value for name, value in values.items() if value is not None}


def without_model_keys(env: Mapping[str, str]) -> dict[str, str]:
    """Under whatever name: an env file can copy a variable, as in `KEY=${ANTHROPIC_API_KEY}`."""
    keys = [os.environ.get(name, "") for name in ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")]
    keys = [key for key in keys if len(key) >= _SHORTEST]
    others = {name: value for name, value in env.items() if not name.startswith("ANTHROPIC_")}
    return {name: value for name, value in others.items() if not any(key in value for key in keys)}


def without_secrets(
    env: Mapping[str, str], users: Mapping[str, str], allowed: Container[str]
) -> dict[str, str]:
    """Leaves out the secrets of the user's environment. What the project itself sets stays."""
    shapes = URL_PASSWORD, PRIVATE_KEY, TOKEN
    secret = {
        name: value
        for name, value in users.items()
        if name not in allowed
        and (SECRET_NAME.search(name) or any(shape.search(value) for shape in shapes))
    }
    telling = [v for v in secret.values() if len(v) >= 2 * _SHORTEST and not v.startswith("/")]
    return {
        name: value
        for name, value in env.items()
        if name in allowed or not (secret.get(name) == value or any(v in value for v in telling))
    }
