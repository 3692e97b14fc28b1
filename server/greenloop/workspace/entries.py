"""The listing of a tree. Changing or comparing one costs by the change, not by the tree."""

import hashlib
from collections.abc import ItemsView, Iterator, Mapping, ValuesView
from typing import Literal, NamedTuple

_MOST_RECENT = 2000


class Entry(NamedTuple):
    # A `link` is a symbolic link to a path in the workspace. `outside` is all that is only
    # lent to a sandbox: an environment, a large ignored file or tree, a link that leaves.
    kind: Literal["file", "link", "outside", "folder"]
    ref: str = ""  # a file's digest, or a target
    executable: bool = False
    version: int = 0  # For a file outside, the time of its last change.


class Entries(Mapping[str, Entry]):
    """Immutable: a large part that versions share, under a small part of recent changes."""

    def __init__(self) -> None:
        self._shared: dict[str, Entry] = {}
        self._recent: dict[str, Entry | None] = {}
        self._mark = 0  # The XOR of the entries' fingerprints.

    @property
    def digest(self) -> str:
        return f"{self._mark:032x}"

    def changed(self, changes: Mapping[str, Entry | None]) -> "Entries":
        real = {path: entry for path, entry in changes.items() if self.get(path) != entry}
        if not real:
            return self
        new = Entries()
        new._shared, new._recent, new._mark = self._shared, self._recent | real, self._mark
        for path, entry in real.items():
            new._mark ^= _fingerprint(path, self.get(path)) ^ _fingerprint(path, entry)
        if len(new._recent) > _MOST_RECENT:
            new._shared, new._recent = new._flat(), {}
        return new

    def differences(self, other: "Entries") -> set[str]:
        if self is other:
            return set()
        if self._shared is other._shared:
            recent = self._recent.items() ^ other._recent.items()
            return {path for path, _ in recent if self.get(path) != other.get(path)}
        return {path for path, _ in self._flat().items() ^ other._flat().items()}

    def _flat(self) -> dict[str, Entry]:
        flat = self._shared.copy() if self._recent else self._shared
        for path, entry in self._recent.items():
            if entry:
                flat[path] = entry
            else:
                flat.pop(path, None)
        return flat

    def __getitem__(self, path: str) -> Entry:
        entry = self._recent[path] if path in self._recent else self._shared[path]
        if entry is None:
            raise KeyError(path)
        return entry

    # Those that `Mapping` would give look each path up again, which is far slower.
    def items(self) -> ItemsView[str, Entry]:
        return self._flat().items()

    def values(self) -> ValuesView[Entry]:
        return self._flat().values()

    def __iter__(self) -> Iterator[str]:
        return iter(self._flat())

    def __len__(self) -> int:
        return len(self._flat())


def _fingerprint(path: str, entry: Entry | None) -> int:
    if entry is None:
        return 0
    described = (path, *(entry if entry.version else entry[:3]))
    return int.from_bytes(hashlib.sha256(repr(described).encode()).digest()[:16])
