"""Where greenloop keeps its own files. A hook imports this at every event."""

import functools
import os
from pathlib import Path

import platformdirs

from greenloop.workspace.spelling import real_path

_real_path = functools.cache(real_path)  # One command asks for these places dozens of times.


def _home() -> Path | None:
    home = os.environ.get("GREENLOOP_HOME")
    return _real_path(Path(home).expanduser().absolute()) if home else None


def private_folder(folder: Path) -> Path:
    if not folder.is_dir():
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder.resolve()


def config_file() -> Path:
    return (_home() or platformdirs.user_config_path("greenloop")) / "config.toml"


def grants_file() -> Path:
    return config_file().with_name("grants.toml")


def data_folder() -> Path:
    return private_folder((_home() or platformdirs.user_data_path("greenloop")) / "data")


def cache_folder() -> Path:
    home = _home()
    return private_folder(home / "cache" if home else platformdirs.user_cache_path("greenloop"))
