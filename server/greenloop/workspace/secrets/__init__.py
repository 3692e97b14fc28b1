"""Keeps secrets, and the files that git ignores, from whatever is sent to a model."""

from greenloop.workspace.secrets.hidden import HiddenFiles
from greenloop.workspace.secrets.names import is_secret, refuse_secrets
from greenloop.workspace.secrets.redactor import REDACTED, Redactor
from greenloop.workspace.secrets.search import redactor_for, secret_files
from greenloop.workspace.secrets.variables import read_env_file, without_model_keys, without_secrets

__all__ = [
    "REDACTED",
    "HiddenFiles",
    "Redactor",
    "is_secret",
    "read_env_file",
    "redactor_for",
    "refuse_secrets",
    "secret_files",
    "without_model_keys",
    "without_secrets",
]
