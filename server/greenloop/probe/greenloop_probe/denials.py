"""Notices what the confinement has kept from a test, which is then neither red nor green."""

from __future__ import annotations

import contextlib
import errno
import os
import sys
import traceback
from collections.abc import Iterator, Sequence
from typing import Any

from greenloop_probe import channel
from greenloop_probe.failures import clip
from greenloop_probe.redirect import IN_PLACE, ORIGIN, SANDBOX, is_below, note_a_read

Need = tuple[str, str]  # Its kind, and what it is for.

_TOOL = os.environ.get("GREENLOOP_CONFINEMENT", "")
_WITHHELD = frozenset(os.environ.get("GREENLOOP_WITHHELD", "").split())
_FIELDS = os.environ.get("GREENLOOP_FIELDS", "").split()
_GRANTED, _HIDDEN = (
    [path for path in os.environ.get(name, "").split(os.pathsep) if path]
    for name in ("GREENLOOP_GRANTED", "GREENLOOP_HIDDEN")
)
_REFUSALS = {"namespaces": (errno.EROFS, errno.EOVERFLOW), "Landlock": (errno.EACCES,)}
_REFUSALS["Seatbelt"] = (errno.EPERM,)
_SQLITES_REFUSALS = ("SQLITE_READONLY", "SQLITE_CANTOPEN")
_BETWEEN = ("os", "collections.abc", "_collections_abc")
_NOTES = os.environ.get("GREENLOOP_CONNECTIONS", "")
_open, _read = os.open, os.read  # Tests patch `os`.


class Denials:
    """The launcher notes each connection that it denies before the program hears of that."""

    def __init__(self) -> None:
        self._notes = -1
        self._variables: set[str] = set()
        self._databases: list[str] = []
        self._beyond: list[Need] = []  # These count only for a test that does not pass.
        self._of_imports: list[Need] = []
        self._beyond_at_import: list[Need] = []
        self.has_met_a_test = False
        self._open_the_notes(os.SEEK_SET)
        if self._notes >= 0:  # A fork must not share its place in them with its parent.
            os.register_at_fork(after_in_child=lambda: self._open_the_notes(os.SEEK_END))
        if _WITHHELD:
            self._notice_variables()
        if ORIGIN != SANDBOX:
            sys.addaudithook(self._audit)

    def _open_the_notes(self, start: int) -> None:
        with contextlib.suppress(OSError):
            self._notes = _open(_NOTES, os.O_RDONLY)
            os.lseek(self._notes, 0, start)

    def _notice_variables(self) -> None:
        mapping: Any = type(os.environ)
        get, delete, iterate = mapping.__getitem__, mapping.__delitem__, mapping.__iter__
        unset: set[object] = set()  # Plain pytest would not find these either.

        def noticing_get(environ: Any, name: Any) -> object:
            try:
                return get(environ, name)
            except KeyError:
                if name in _WITHHELD and name not in unset:
                    if _is_a_test_setting_up(sys._getframe(1)):
                        unset.add(name)
                    else:
                        self._variables.add(name)
                raise

        def noticing_delete(environ: Any, name: Any) -> None:
            unset.add(name)
            delete(environ, name)

        def noticing_iterate(environ: Any) -> object:
            self._variables.update(name for name in _FIELDS if name not in unset)
            return iterate(environ)

        mapping.__getitem__, mapping.__delitem__ = noticing_get, noticing_delete
        if _FIELDS:
            mapping.__iter__ = noticing_iterate

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in ("open", "sqlite3.connect") and not isinstance(arguments[0], int):
            note_a_read(name := os.fsdecode(arguments[0]))
            if event != "open":  # Its errors do not name the file.
                self._databases[:] = [name] if name != ":memory:" else []

    def take(self, error: BaseException | None = None, has_passed: bool = False) -> list[Need]:
        """All that was denied since the last call, and that can have changed how this ends."""
        needs = [("variable", name) for name in sorted(self._variables)]
        self._variables.clear()
        while self._notes >= 0 and (chunk := _read(self._notes, 1 << 20)):
            for row in chunk.decode("utf-8", "replace").splitlines():
                kind, _, address = row.partition(" ")
                if kind == "beyond":
                    self._beyond.append(("network", address))
                else:
                    needs.append(("database" if _is_a_drivers(kind, error) else kind, address))
        if not has_passed:
            needs += self._beyond
        for cause in _chain(error):
            # pytest raises a shared fixture's error again for each test that asks for it.
            needs += getattr(cause, "__dict__", {}).get("_greenloop_needs", ())
            needs += self._shown_by(cause)
        if needs and error is not None:
            error.__dict__["_greenloop_needs"] = needs = list(dict.fromkeys(needs))
        return list(dict.fromkeys(needs))

    def _shown_by(self, error: BaseException) -> Iterator[Need]:
        names = [getattr(error, "filename", None), getattr(error, "filename2", None)]
        number = error.errno if isinstance(error, OSError) else None
        if _TOOL == "Seatbelt" and not any(names) and os.strerror(errno.EPERM) in str(error):
            yield "network", "the network"  # Seatbelt tells nobody else what it has denied.
        if getattr(error, "sqlite_errorname", "").startswith(_SQLITES_REFUSALS):
            names, number = [*self._databases], _REFUSALS.get(_TOOL, (None,))[0]
        for name in (each for each in names if number and isinstance(each, (str, os.PathLike))):
            path = os.path.realpath(name)
            is_refused = number in _REFUSALS.get(_TOOL, ())
            if is_below(path, ORIGIN) and (
                number == errno.EBUSY or path in IN_PLACE or (is_refused and ORIGIN != SANDBOX)
            ):
                yield "loan", os.path.relpath(path, ORIGIN)
            elif not any(is_below(path, each) for each in (SANDBOX, *_GRANTED)):
                hidden = [each for each in _HIDDEN if is_below(path, each)]
                if hidden or is_refused:
                    yield "path", hidden[0] if hidden else _nearest_that_exists(path)

    def at_the_end(self, error: BaseException | None, has_passed: bool) -> list[Need]:
        """All that no test's report has carried."""
        if self.has_met_a_test and error is None:
            return []
        return self._of_imports + self.take(error, has_passed)

    def begin_test(self) -> None:
        if not self.has_met_a_test:
            self._beyond_at_import = self._beyond
        self._beyond, self.has_met_a_test = [], True

    def of_a_file(self, error: BaseException | None, was_collected: bool) -> list[Need]:
        needs = self.take(error, was_collected)
        if was_collected:  # What a file has skipped, or left uncollected, is anyone's guess.
            self._of_imports += needs
        return [] if was_collected else needs

    def of_a_test(self, error: BaseException | None, outcome: str, is_early: bool) -> list[Need]:
        """`is_early` if it has not got past its set-up."""
        needs = self.take(error, outcome == "passed")
        if outcome == "skipped" and is_early:  # A `skipif` has looked during an import.
            needs += self._beyond_at_import
        if outcome == "failed" and _TOOL == "namespaces":
            needs += (("loan", os.path.relpath(path, ORIGIN)) for path in _emptied_loans())
        return needs

    def take_those_of_imports(self) -> list[Need]:
        needs, self._of_imports = self._of_imports, []
        return needs


def send_denial(test: str, needs: Sequence[Sequence[str]]) -> None:
    if needs:
        channel.send("denied", test=test, needs=[{"kind": k, "what": clip(w)} for k, w in needs])


def _is_a_test_setting_up(frame: Any) -> bool:
    """It looks for the old value only so as to set or to remove the variable."""
    while (module := frame.f_globals.get("__name__")) in _BETWEEN:
        if frame.f_code.co_name == "pop":
            return True
        frame = frame.f_back
    return bool(module == "_pytest.monkeypatch")


def _is_a_drivers(kind: str, error: BaseException | None) -> bool:
    """A PostgreSQL in a container, on a port of its own, is known only by who has called it."""
    if kind != "network" or os.environ.get("GREENLOOP_DATABASES"):
        return False
    modules = [type(each).__module__ for each in _chain(error)]
    for cause in _chain(error):
        frames = traceback.walk_tb(cause.__traceback__)
        modules += (frame.f_globals.get("__name__", "") for frame, _ in frames)
    return any(each.startswith(("psycopg", "asyncpg", "pg8000")) for each in modules)


def _chain(error: BaseException | None) -> list[BaseException]:
    found: list[BaseException] = []
    while error is not None and not any(error is each for each in found):
        found.append(error)
        error = error.__cause__ or error.__context__
    return found


def _nearest_that_exists(path: str) -> str:
    return path if os.path.exists(path) else _nearest_that_exists(os.path.dirname(path))


def _emptied_loans() -> Iterator[str]:
    """A mount point cannot be removed, and `rmtree` is often told to say nothing of that."""
    for path in IN_PLACE:
        with contextlib.suppress(OSError), os.scandir(path) as entries:
            if is_below(path, ORIGIN) and os.path.ismount(path) and not next(entries, None):
                yield path


DENIALS = Denials()
