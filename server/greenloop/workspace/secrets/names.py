"""Knows secrets by their looks: the name of a file or of a key, or the shape of a token."""

import posixpath
import re

from greenloop.core.errors import Refused

ENV_FILE = re.compile(
    r"\.env([-_.](?!example$|sample$|template$|dist$).+)?|.+\.env|\.envrc", re.IGNORECASE
)
_SECRET_FILE = re.compile(
    r"[._]netrc|\.(pypirc|npmrc|pgpass|git-credentials|htpasswd|secrets?|my\.cnf)|pgpass\.conf"
    r"|id_(rsa|dsa|ecdsa|ed25519)|.*\.(pem|key|p8|p12|pfx|ppk|jks|keystore|tfvars|tfstate)"
    r"|\.?((client_)?secrets?|credentials|service[-_]account)([-_.].*)?\.(json|ya?ml|toml|ini|txt)",
    re.IGNORECASE,
)
_SECRET_FOLDER = re.compile(r"/\.(ssh|aws|gnupg|kube|secrets)/", re.IGNORECASE)
SECRET_NAME = re.compile(
    r"(^|_)((API_?)?KEYS?|PAT|PASS|AUTH|DSN)($|_)|_PWD$|TOKEN(?!IZ)|SECRET|PASSW|PASSPHRASE"
    r"|CREDENTIAL|WEBHOOK",
    re.IGNORECASE,
)
PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]*PRIVATE KEY-----[\s\S]*?(?:-----END [A-Z ]*PRIVATE KEY-----|\Z)"
)
TOKEN = re.compile(
    r"\b(?:sk-[\w-]{20,}|gh[pousr]_\w{30,}|github_pat_\w{30,}|xox[abprs]-[\w-]{10,}"
    r"|AKIA[A-Z0-9]{16}|AIza[\w-]{35}|pypi-[\w-]{50,})"
)
URL_PASSWORD = re.compile(r"://[^/\s:@]*:([^/\s@]+)@")

_LONG_WORD = re.compile(r"[A-Za-z0-9]{8,}")
_PLAIN_NAME = re.compile(r"(?:[A-Z]*[a-z]{2,}+)*+[A-Z]*+\d{0,4}")
_NO_VOWEL = re.compile(r"[b-df-hj-np-tv-xz]{6}", re.IGNORECASE)


def is_secret(path: str) -> bool:
    name = posixpath.basename(path)
    is_named_so = ENV_FILE.fullmatch(name) or _SECRET_FILE.fullmatch(name)
    return bool(is_named_so or _SECRET_FOLDER.search(f"/{path}"))


def refuse_secrets(*paths: str) -> None:
    for path in paths:
        if is_secret(path):
            raise Refused(f"{path} holds secrets, so it is neither read nor edited.")


def random_words(text: str) -> list[str]:
    """The long runs of letters and digits that read as neither a word nor a name in code."""
    return [word for word in _LONG_WORD.findall(text) if not _is_readable(word)]


def _is_readable(word: str) -> bool:
    if _PLAIN_NAME.fullmatch(word):
        return not _NO_VOWEL.search(word)
    # Such as `PBKDF2PasswordHasher`: most of it can be pronounced.
    parts = re.findall(r"[A-Z]?[a-z]{4,}", word)
    spoken = (part for part in parts if 4 * len(re.findall("(?i)[aeiouy]", part)) >= len(part))
    return 2 * sum(map(len, spoken)) > len(word)
