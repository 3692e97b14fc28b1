"""Puts the copy where the project stands, and a throwaway layer over what lies around it.

The layers are in memory, and so are gone when the last process ends, however that comes about.
"""

import os
import stat
import struct

from .kernel import call
from .plan import Plan, is_within

_NEW_MOUNTS, _NEW_IPC, _NEW_USERS = 0x20000, 0x8000000, 0x10000000
_NEW_PIDS, _NEW_NETWORK = 0x20000000, 0x40000000
_OPEN_TREE, _MOVE_MOUNT, _MOUNT_SETATTR = 428, 429, 442  # These are alike on every processor.
_HERE, _RECURSIVE, _CLONE, _FROM_DESCRIPTOR = -100, 0x8000, 1, 4
_ALL_PRIVATE = 0x4000 | 0x40000
_SCRATCH = ("/tmp", "/var/tmp", "~", "~/.cache", "~/.config", "~/.local")
_DEVICES = ("null", "zero", "full", "random", "urandom", "tty", "nvidia", "dri", "kfd", "dxg")
_DEVICE_LINKS = {"ptmx": "pts/ptmx", "fd": "/proc/self/fd"} | {
    name: f"/proc/self/fd/{number}" for number, name in enumerate(("stdin", "stdout", "stderr"))
}
# Root keeps its say over files, its own processes and ports, as plain pytest would have it.
_HARMLESS_CAPABILITIES = (0, 1, 3, 4, 5, 6, 7, 10)


def enter_namespaces(plan: Plan) -> None:
    kinds = _NEW_MOUNTS
    if plan.is_confined:
        kinds |= _NEW_PIDS | _NEW_IPC | (0 if plan.has_network else _NEW_NETWORK)
    user, group = os.geteuid(), os.getegid()
    try:
        call("unshare", kinds)
    except PermissionError:
        call("unshare", kinds | _NEW_USERS)
        maps = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
        for name, text in maps.items():
            with open(f"/proc/self/{name}", "w") as file:
                file.write(text)
    call("mount", None, "/", None, _ALL_PRIVATE, None)
    if kinds & _NEW_NETWORK:
        control = call("socket", 2, 2, 0)
        call("ioctl", control, 0x8914, struct.pack("16sH22x", b"lo", 1))  # It brings it up.
        os.close(control)


def drop_capabilities() -> None:
    """Otherwise root could take the mounts away again."""
    with open("/proc/sys/kernel/cap_last_cap") as last:
        for capability in range(int(last.read()) + 1):
            if capability not in _HARMLESS_CAPABILITIES:
                call("prctl", 24, capability, 0, 0, 0)


def arrange(plan: Plan, sockets: list[str]) -> None:
    """`sockets` are those of the servers that may be reached. A layer would cut them off."""
    granted = [path for path in plan.granted if not is_within(path, plan.root)]
    scratch = [*map(os.path.expanduser, _SCRATCH), os.environ.get("TMPDIR", "/tmp")]
    covered = set(map(os.path.realpath, scratch)) - {"/"} if plan.is_confined else set()
    covered = {path for path in covered if not any(is_within(path, each) for each in granted)}
    covered |= set(map(_nearest_that_exists, plan.protected))
    lent = {path for path in plan.lent if os.path.realpath(path) == path}
    covered = {path for path in covered if path in lent or not is_within(path, plan.root)}

    # All that is to be shown is taken hold of first, since the mounts will hide the originals.
    kept = (*granted, *sockets, plan.temporary, plan.copy)
    real = {path: _clone(path) for path in kept if os.path.exists(path)}
    real[plan.root] = _clone(plan.copy)
    if plan.is_confined:
        _make_read_only("/")
    layers = _Layers(plan.temporary)
    views = {path: layers.over(path) for path in covered - {"/"} if os.path.exists(path)}
    if plan.is_confined:
        _replace_devices()

    # A mount lies over those of the folders above it, and over earlier ones at its own path.
    steps = [*views.items(), *((path, None) for path in plan.hidden), *real.items()]
    for path, mount in sorted(steps, key=lambda step: step[0].count("/")):
        if mount is not None:
            _attach(mount, path)
        elif os.path.isdir(path):
            _mount("tmpfs", path)
        elif os.path.exists(path):
            _attach(_clone(os.devnull), path)
    if plan.is_confined:
        _mount("proc", "/proc")
        for path in filter(os.path.exists, ("/proc/sys", "/proc/sysrq-trigger")):
            _attach(_clone(path), path)
            _make_read_only(path)


def _nearest_that_exists(path: str) -> str:
    """A write through a link that leads to nothing would make the file."""
    return path if os.path.exists(path) else _nearest_that_exists(os.path.dirname(path))


class _Layers:
    def __init__(self, place: str) -> None:
        with open("/proc/self/mountinfo", "rb") as table:
            points = (row.split()[4].decode("unicode_escape").encode("latin-1") for row in table)
            self._mount_points = [os.fsdecode(point) for point in points]
        _mount("tmpfs", place)
        self._place, self._views = place, dict[str, str]()

    def over(self, path: str) -> int:
        """A mount that shows this file or folder, and keeps every change to it to itself."""
        if os.path.isdir(path):
            return _clone(self._view_of(path))
        folder, name = os.path.split(path)
        return _clone(os.path.join(self._view_of(folder), name))

    def _view_of(self, folder: str) -> str:
        if folder not in self._views:
            layer = f"{self._place}/{len(self._views)}"
            for part in ("view", "upper", "work"):
                os.makedirs(f"{layer}/{part}")
            if not self._overlay(folder, layer):
                _show_read_only(folder, f"{layer}/view")
            self._views[folder] = f"{layer}/view"
        return self._views[folder]

    def _overlay(self, folder: str, layer: str) -> bool:
        if any(point != folder and is_within(point, folder) for point in self._mount_points):
            return False  # An overlay does not show other file systems.
        os.chmod(f"{layer}/upper", stat.S_IMODE(os.stat(folder).st_mode) | stat.S_IRWXU)
        # A path may hold a comma or a colon, which the options cannot.
        parts = {"lowerdir": folder, "upperdir": f"{layer}/upper", "workdir": f"{layer}/work"}
        held = {name: os.open(path, os.O_PATH) for name, path in parts.items()}
        options = [f"{name}=/proc/self/fd/{descriptor}" for name, descriptor in held.items()]
        try:
            _mount("overlay", f"{layer}/view", ",".join([*options, "userxattr"]))
        except OSError:
            return False
        finally:
            for descriptor in held.values():
                os.close(descriptor)
        return True


def _show_read_only(folder: str, view: str) -> None:
    """New files can still be made at its top, which is all that `/tmp` is asked for."""
    for entry in os.scandir(folder):
        try:
            if entry.is_symlink():
                os.symlink(os.readlink(entry.path), f"{view}/{entry.name}")
                continue
            mount = _clone(entry.path)
        except OSError:  # It is gone, or is another user's.
            continue
        _attach(mount, f"{view}/{entry.name}")
        _make_read_only(f"{view}/{entry.name}")


def _replace_devices() -> None:
    """A device can be written to through a read-only mount, so the disks must be out of sight."""
    names = [name for name in os.listdir("/dev") if name.startswith(_DEVICES)]
    devices = {name: _clone(f"/dev/{name}") for name in names if name == "tty" or name[:3] != "tty"}
    _mount("tmpfs", "/dev")
    for name, mount in devices.items():
        _attach(mount, f"/dev/{name}")
    for name, target in _DEVICE_LINKS.items():
        os.symlink(target, f"/dev/{name}")
    os.mkdir("/dev/pts")
    os.mkdir("/dev/shm")
    _mount("devpts", "/dev/pts", "newinstance,ptmxmode=0666")
    _mount("tmpfs", "/dev/shm")


def _mount(kind: str, path: str, options: str | None = None) -> None:
    call("mount", kind, path, kind, 0, options)


def _clone(path: str) -> int:
    return call("syscall", _OPEN_TREE, _HERE, path, _CLONE | _RECURSIVE | os.O_CLOEXEC)


def _attach(mount: int, path: str) -> None:
    if not os.path.exists(path):
        os.makedirs(os.path.dirname(path), exist_ok=True)
        if stat.S_ISDIR(os.fstat(mount).st_mode):
            os.mkdir(path)
        else:
            os.close(os.open(path, os.O_CREAT))
    call("syscall", _MOVE_MOUNT, mount, "", _HERE, path, _FROM_DESCRIPTOR)
    os.close(mount)


def _make_read_only(path: str) -> None:
    attributes = struct.pack("4Q", 1, 0, 0, 0)
    call("syscall", _MOUNT_SETATTR, _HERE, path, _RECURSIVE, attributes, len(attributes))
