"""Starts and ends a process on Windows, which has neither process groups nor signals."""

import contextlib
import os
import re
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

import psutil

assert sys.platform == "win32"

import pywintypes  # noqa: E402
import win32api  # noqa: E402
import win32con  # noqa: E402
import win32job  # noqa: E402

# It is suspended, so that it can start no child before it is in its job.
CREATION_FLAGS = win32con.CREATE_SUSPENDED | win32con.CREATE_NEW_PROCESS_GROUP
_READ_BY_CMD = re.compile(r'["%!^&|<>\r\n]')
_DYING_SECONDS = 5


def resolved(command: Sequence[str | Path], cwd: Path, env: Mapping[str, str]) -> list[str]:
    """Windows would search our PATH and our folder, and not the child's, and find only `.exe`."""
    name, *arguments = map(str, command)
    folders = [""] if os.path.dirname(name) else filter(os.path.isabs, os.get_exec_path(env))
    suffixes = (
        ("",) if name.lower().endswith((".exe", ".cmd", ".bat")) else (".exe", ".cmd", ".bat")
    )
    candidates = (cwd / folder / (name + suffix) for folder in folders for suffix in suffixes)
    program = next(filter(os.path.isfile, candidates), None)
    if program is None:
        raise ValueError("it is not on PATH")
    if program.suffix.lower() != ".exe" and any(map(_READ_BY_CMD.search, arguments)):
        raise ValueError("a batch file would take a part of its arguments for a command")
    return [str(program), *arguments]


class Job:
    """Holds a process and all that it starts. If we die, however that is, Windows ends them."""

    def __init__(self, pid: int) -> None:
        self._job = win32job.CreateJobObject(None, "")
        kind = win32job.JobObjectExtendedLimitInformation
        limits = win32job.QueryInformationJobObject(self._job, kind)
        limits["BasicLimitInformation"]["LimitFlags"] |= win32job.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
        win32job.SetInformationJobObject(self._job, kind, limits)
        rights = win32con.PROCESS_SET_QUOTA | win32con.PROCESS_TERMINATE
        win32job.AssignProcessToJobObject(self._job, win32api.OpenProcess(rights, False, pid))
        psutil.Process(pid).resume()

    def end(self) -> None:
        """Returns once they are gone, since until then their files cannot be removed."""
        deadline = time.monotonic() + _DYING_SECONDS
        kind = win32job.JobObjectBasicAccountingInformation
        with contextlib.suppress(pywintypes.error):
            win32job.TerminateJobObject(self._job, 1)
            while time.monotonic() < deadline:
                if not win32job.QueryInformationJobObject(self._job, kind)["ActiveProcesses"]:
                    break
                time.sleep(0.005)
        self._job.Close()
