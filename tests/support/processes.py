"""Asks after processes, any of which may end in the middle of the question."""

import psutil


def status(pid):
    """None for one that has ended, even if its parent has yet to collect it."""
    try:
        found = psutil.Process(pid).status()
    except psutil.NoSuchProcess:
        return None
    return None if found == psutil.STATUS_ZOMBIE else found
