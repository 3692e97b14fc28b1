"""Links, made in ways that need no privilege on Windows."""

import os
import shutil
import stat
import sys
from pathlib import Path


def is_a_link(status: os.stat_result) -> bool:
    """Python takes a junction for a plain folder, and would walk into it to erase what is there."""
    if sys.platform == "win32" and status.st_reparse_tag == stat.IO_REPARSE_TAG_MOUNT_POINT:
        return True
    return stat.S_ISLNK(status.st_mode)


def is_a_real_folder(status: os.stat_result) -> bool:
    return stat.S_ISDIR(status.st_mode) and not is_a_link(status)


def make_link(link: Path, to: str | Path, is_a_folder: bool) -> None:
    """`to` may be relative to the link's folder. On Windows, a file is copied."""
    if sys.platform != "win32":
        link.symlink_to(to)
        return
    import _winapi

    target = os.path.normpath(link.parent / to)
    if is_a_folder:
        _winapi.CreateJunction(target, str(link))
    else:
        shutil.copyfile(target, link)
