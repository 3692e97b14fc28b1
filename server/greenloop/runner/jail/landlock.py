"""Makes files read-only with Landlock, where a container or AppArmor denies namespaces."""

import os
import stat
import struct

from .kernel import call, forbid_new_privileges
from .plan import Plan, is_within

_CREATE, _ADD_RULE, _RESTRICT = 444, 445, 446  # These are alike on every processor.
_WRITE_FILE, _READ_FILE, _TRUNCATE = 1 << 1, 1 << 2, 1 << 14
_WRITING = _WRITE_FILE | _TRUNCATE | sum(1 << bit for bit in range(4, 14))
_OF_FILES = _WRITE_FILE | _READ_FILE | _TRUNCATE
_OTHERS_SIGNALS = 1 << 1
_OLDEST, _WITH_SIGNALS = 3, 6  # Before the third version, any file could be truncated.
_DEVICES = ("null", "zero", "full", "tty", "ptmx", "pts", "shm", "dri", "kfd")


def restrict(plan: Plan) -> None:
    version = call("syscall", _CREATE, None, 0, 1)
    if version < _OLDEST:
        raise OSError("Landlock needs Linux 6.2 or later")
    attributes = struct.pack("Q", _WRITING | (_READ_FILE if plan.hidden else 0))
    if plan.is_confined and version >= _WITH_SIGNALS:
        attributes += struct.pack("QQ", 0, _OTHERS_SIGNALS)
    rules = call("syscall", _CREATE, attributes, len(attributes), 0)

    own = [plan.copy, plan.temporary]
    devices = [f"/dev/{name}" for name in os.listdir("/dev") if name.startswith("nvidia")]
    devices += [f"/dev/{name}" for name in _DEVICES]
    for path in [*plan.granted, *devices] if plan.is_confined else ["/"]:
        within = [each for each in (*plan.protected, *plan.hidden) if each != path]
        if not is_within(path, plan.root):
            _allow(rules, _WRITING, path, within)
    for path in own:
        _allow(rules, _WRITING, path, [])
    for path in ["/", plan.root, *plan.granted, *own] if plan.hidden else []:
        _allow(rules, _READ_FILE, path, [each for each in plan.hidden if each != path])
    forbid_new_privileges()
    call("syscall", _RESTRICT, rules, 0)
    os.close(rules)


def _allow(rules: int, access: int, path: str, but: list[str]) -> None:
    """Landlock can only allow, so an exception is made by allowing all that lies beside it."""
    if path in but:
        return
    try:
        if inside := [each for each in but if is_within(each, path)]:
            for name in os.listdir(path):
                _allow(rules, access, os.path.join(path, name), inside)
            return
        held = os.open(path, os.O_PATH | os.O_NOFOLLOW)
    except OSError:  # It is not there, or is another user's.
        return
    try:
        mode = os.fstat(held).st_mode
        if not stat.S_ISLNK(mode):
            allowed = access if stat.S_ISDIR(mode) else access & _OF_FILES
            call("syscall", _ADD_RULE, rules, 1, struct.pack("=Qi", allowed, held), 0)
    finally:
        os.close(held)
