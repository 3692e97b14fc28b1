"""A file system that takes names as macOS does: in any case, and with either form of an accent.

Run as a program, it shows the folder of its first argument at its second, through FUSE.
"""

import os
import sys
import unicodedata

import mfusepy

_STATUS = ("st_mode", "st_ino", "st_nlink", "st_size", "st_uid", "st_gid")


def _folded(name):
    return unicodedata.normalize("NFD", name).casefold()


def _stored_in(folder, name):
    if os.path.lexists(os.path.join(folder, name)) or not os.path.isdir(folder):
        return name
    return next((each for each in os.listdir(folder) if _folded(each) == _folded(name)), name)


class Caseless(mfusepy.Operations):
    use_ns = True

    def __init__(self, store):
        self._store = store

    def _at(self, path):
        place = self._store
        for name in filter(None, path.split("/")):
            place = os.path.join(place, _stored_in(place, name))
        return place

    def init(self, path):
        print("mounted", flush=True)

    def getattr(self, path, fh=None):
        status = os.lstat(self._at(path))
        times = {f"st_{kind}time": getattr(status, f"st_{kind}time_ns") for kind in "amc"}
        return {name: getattr(status, name) for name in _STATUS} | times

    def readdir(self, path, fh):
        with os.scandir(self._at(path)) as entries:
            return [(each.name, {"st_ino": each.inode()}, 0) for each in entries]

    def readlink(self, path):
        return os.readlink(self._at(path))

    def symlink(self, path, target):
        os.symlink(target, self._at(path))

    def mkdir(self, path, mode):
        os.mkdir(self._at(path), mode)

    def rmdir(self, path):
        os.rmdir(self._at(path))

    def unlink(self, path):
        os.unlink(self._at(path))

    def rename(self, old, new):
        os.rename(self._at(old), self._at(new))

    def chmod(self, path, mode):
        os.chmod(self._at(path), mode)

    def chown(self, path, uid, gid):
        os.lchown(self._at(path), uid, gid)

    def utimens(self, path, times=None):
        os.utime(self._at(path), ns=times, follow_symlinks=False)

    def truncate(self, path, length, fh=None):
        os.truncate(self._at(path), length)

    def open(self, path, flags):
        return os.open(self._at(path), flags)

    def create(self, path, mode, flags=os.O_RDWR):
        return os.open(self._at(path), flags | os.O_CREAT, mode)

    def read(self, path, size, offset, fh):
        return os.pread(fh, size, offset)

    def write(self, path, data, offset, fh):
        return os.pwrite(fh, data, offset)

    def release(self, path, fh):
        os.close(fh)


if __name__ == "__main__":
    # The kernel would keep each spelling's status apart, so it may keep none.
    options = {"attr_timeout": 0, "entry_timeout": 0, "use_ino": True}
    mfusepy.FUSE(Caseless(sys.argv[1]), sys.argv[2], foreground=True, nothreads=True, **options)
