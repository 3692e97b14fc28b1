"""What a fork of a collected session must do for itself, since it never ends that session."""

from __future__ import annotations

import gc
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

from greenloop_probe.hooks import warnings_are_errors

_LATE_WARNINGS = {
    "_pytest.unraisableexception": "collect_unraisable",
    "_pytest.threadexception": "collect_thread_exception",
}


def take_own_files(config: Any, scratch: str) -> None:
    """Forks would otherwise share pytest's capture files and its numbered temporary folders."""
    capture = getattr(config.pluginmanager.getplugin("capturemanager"), "_global_capturing", None)
    for stream in ("out", "err"):
        shared = getattr(getattr(capture, stream, None), "tmpfile", None)
        if shared is not None and hasattr(getattr(capture, stream), "targetfd"):
            with tempfile.TemporaryFile() as own:
                os.dup2(own.fileno(), shared.fileno())
    factory = getattr(config, "_tmp_path_factory", None)
    if factory is not None and factory._basetemp is None:
        factory._given_basetemp = Path(scratch)


def would_fail_at_exit(config: Any) -> bool:
    """As it ends, pytest collects garbage, and what that warns of can be an error."""
    if not warnings_are_errors(config):
        return False
    gc.collect()
    for module, name in _LATE_WARNINGS.items():
        report = getattr(sys.modules.get(module), name, None)
        try:
            if report:
                report(config)
        except KeyError:  # That plugin is turned off.
            continue
        except Exception:
            return True
    return False
