"""Knows secret files by their names, and takes secret values out of text."""

import io
import logging
import os
import posixpath
import re
from collections.abc import Container, Iterable, Mapping
from pathlib import Path

from dotenv import dotenv_values

from greenloop.core.errors import Refused
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.text import read_text
from greenloop.workspace.tree import Tree

REDACTED = "[redacted]"

_ENV_FILE = re.compile(r"\.env(\.(?!example$|sample$|template$|dist$).+)?|.+\.env|\.envrc", re.I)
_SECRET_FILE = re.compile(
    r"(.*/)?(\.(ssh|aws|gnupg|kube)/.*|[._]netrc|\.(pypirc|npmrc|pgpass|git-credentials|htpasswd)"
    r"|id_(rsa|dsa|ecdsa|ed25519)|[^/]*\.(pem|key|p12|pfx|jks|keystore|tfvars|tfstate)"
    r"|\.?(secrets?|credentials|service[-_]account)([-_.][^/]*)?\.(json|ya?ml|toml|ini|txt))",
    re.IGNORECASE,
)
_SECRET_NAME = re.compile(
    r"(^|_)((API_?)?KEYS?|PAT|PASS|AUTH|DSN)($|_)|_PWD$|TOKEN(?!IZ)|SECRET|PASSW|PASSPHRASE"
    r"|CREDENTIAL|WEBHOOK",
    re.IGNORECASE,
)
_SECRET_SHAPE = (
    r"-----BEGIN [A-Z ]*PRIVATE KEY-----[\s\S]*?(?:-----END [A-Z ]*PRIVATE KEY-----|\Z)"
    r"|\b(?:sk-[\w-]{20,}|gh[pousr]_\w{30,}|github_pat_\w{30,}|xox[abprs]-[\w-]{10,}"
    r"|AKIA[A-Z0-9]{16}|AIza[\w-]{35}|pypi-[\w-]{50,})"
)
_SHAPE = re.compile(_SECRET_SHAPE)
_URL_PASSWORD = re.compile(r"://[^/\s:@]*:([^/\s@]+)@")
_SHORTEST = 8  # shorter values, such as "1" or "test", would match ordinary text


def is_secret(path: str) -> bool:
    return bool(_ENV_FILE.fullmatch(posixpath.basename(path)) or _SECRET_FILE.fullmatch(path))


def secret_files(snapshot: Snapshot) -> list[Path]:
    return [snapshot.root / path for path in snapshot.files() if is_secret(path)]


def without_secret_files(snapshot: Snapshot) -> Snapshot:
    return snapshot.without(filter(is_secret, snapshot.entries))


def refuse_secrets(*paths: str) -> None:
    for path in paths:
        if is_secret(path):
            raise Refused(f"{path} holds secrets, so it is neither read nor edited.")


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
    secret = {
        name: value
        for name, value in users.items()
        if name not in allowed
        and (_SECRET_NAME.search(name) or _URL_PASSWORD.search(value) or _SHAPE.search(value))
    }
    telling = [v for v in secret.values() if len(v) >= 2 * _SHORTEST and not v.startswith("/")]
    return {
        name: value
        for name, value in env.items()
        if name in allowed or not (secret.get(name) == value or any(v in value for v in telling))
    }


class Redactor:
    def __init__(self, environments: Iterable[Mapping[str, str]]) -> None:
        values = set()
        for env in environments:
            for name, value in env.items():
                values.update(_URL_PASSWORD.findall(value))
                if _SECRET_NAME.search(name) and not value.startswith("/"):
                    values.add(value)
        known = sorted((v for v in values if len(v) >= _SHORTEST), key=len, reverse=True)
        self._pattern = re.compile("|".join([*map(re.escape, known), _SECRET_SHAPE]))

    def __call__(self, text: str) -> str:
        return self._pattern.sub(REDACTED, text)


def env_files(snapshot: Snapshot) -> list[dict[str, str]]:
    paths = (
        p for p in snapshot.entries if ".env" in p and _ENV_FILE.fullmatch(posixpath.basename(p))
    )
    return [read_env_file(snapshot.read(path) or b"") for path in paths]


def redactor_for(tree: Tree, snapshot: Snapshot, variables: Mapping[str, str]) -> Redactor:
    """`variables` are those that the settings add to the user's."""
    return Redactor([os.environ, variables, *env_files(snapshot)])
