"""The journal: every run's events in SQLite, written as they happen, shared between processes."""

import contextlib
import functools
import json
import logging
import os
import re
import secrets
import sqlite3
import time
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import psutil
from pydantic import TypeAdapter

from greenloop.core import events
from greenloop.core.errors import Action, GreenloopError
from greenloop.core.state import RunState
from greenloop.history.migrations import migrated
from greenloop.workspace.secrets import Redactor
from greenloop.workspace.spelling import folded, real_path

FORMAT = 1  # `PRAGMA user_version`. A later format must come with a migration from this one.
APPLYING = "applying"  # A list shows this as the fate of a run whose write may not have finished.

_SCHEMA = (
    """CREATE TABLE runs (
        id TEXT PRIMARY KEY, workspace BLOB NOT NULL, started REAL NOT NULL, kind TEXT NOT NULL,
        title TEXT NOT NULL, background INTEGER NOT NULL, owner TEXT NOT NULL,
        outcome TEXT, fate TEXT, dollars REAL NOT NULL DEFAULT 0)""",
    "CREATE INDEX runs_by_workspace ON runs (workspace, started)",
    """CREATE TABLE events (
        number INTEGER PRIMARY KEY, run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
        at REAL NOT NULL, payload BLOB NOT NULL)""",
    "CREATE INDEX events_by_run ON events (run, number)",
)
_EVENT: TypeAdapter[events.Event] = TypeAdapter(events.Event, config={"defer_build": True})
# The fields that hold words. Paths, ids and files' bytes stay exact, for `apply` and `undo`.
_PROSE = re.compile(
    "goal|guidance|message|output|values|summary|reason|question|diff|instruction|context|note"
    "|warning|recommendation|root_cause|alternative|steps|failed_checks|expected|actual|words"
    "|refusal|refused"
)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Entry:
    """A run as a list shows it."""

    run_id: str
    started: float
    kind: str
    title: str
    status: str  # its outcome, or `running`, or `interrupted` if its process died
    fate: str | None
    dollars: float


@dataclass(frozen=True)
class StoredRun:
    entry: Entry
    state: RunState
    timeline: list[tuple[float, events.Event]]

    def replay(self) -> Iterator[tuple[float, events.Event, RunState]]:
        """Each event with its time, and the state before it."""
        state = RunState()
        for at, event in self.timeline:
            yield at, event, state
            state = state.after(event)

    @property
    def seconds(self) -> float:
        """Time at work, without the pauses before a resume or an apply."""
        pairs = zip(self.timeline, self.timeline[1:], strict=False)
        pauses = events.Resumed | events.Applying | events.Afterwards
        return sum(at - since for (since, _), (at, event) in pairs if not isinstance(event, pauses))


def _owner(pid: int) -> str:
    try:
        process = psutil.Process(pid)
        is_dead = process.status() == psutil.STATUS_ZOMBIE
        return "" if is_dead else f"{pid}@{process.create_time():.0f}"
    except psutil.Error:
        return ""


class Journal:
    def __init__(self, path: Path, workspace: Path) -> None:
        self._path, self._workspace = path, os.fsencode(workspace)
        self._connection: sqlite3.Connection | None = None
        self._redact = Redactor([os.environ])
        self.notice = ""  # for the user, once a damaged journal has been set aside

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    @contextlib.contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            self._connection = self._connection or self._open_or_replace()
            with self._connection:
                yield self._connection
        except (sqlite3.Error, OSError) as error:
            if _is_damage(error):
                with contextlib.suppress(OSError):
                    self._set_aside()
                    raise GreenloopError(f"{self.notice} Run the command again.") from None
            raise GreenloopError(
                f"The journal {self._path} cannot be used: {error}. "
                "Free some disk space, or move that file aside."
            ) from None

    def _open_or_replace(self) -> sqlite3.Connection:
        try:
            return self._open()
        except sqlite3.Error as error:
            if not _is_damage(error):
                raise
        self._set_aside()
        return self._open()

    def _set_aside(self) -> None:
        """It may be all that is left of a patch, so it is never deleted."""
        self.close()
        mark = time.strftime("%Y%m%d-") + secrets.token_hex(3)
        aside = self._path.with_suffix(f".damaged-{mark}.sqlite3")
        for side in ("-wal", "-shm", ""):
            with contextlib.suppress(FileNotFoundError):
                os.replace(f"{self._path}{side}", f"{aside}{side}")
        self.notice = f"The journal was damaged. It is kept as {aside}, and a new one is begun."
        log.warning("%s", self.notice)

    def _without_secrets(self, value: object, is_prose: bool = False) -> object:
        if isinstance(value, dict):
            items = value.items()
            return {k: self._without_secrets(v, bool(_PROSE.fullmatch(k))) for k, v in items}
        if isinstance(value, list):
            return [self._without_secrets(each, is_prose) for each in value]
        return self._redact(value) if is_prose and isinstance(value, str) else value

    def _open(self) -> sqlite3.Connection:
        self._path.touch(mode=0o600)  # SQLite gives its side files the same mode
        connection = sqlite3.connect(self._path, timeout=30)
        try:
            if connection.execute("PRAGMA user_version").fetchone()[0] == 0:
                _create(connection)
            if (found := connection.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
                raise GreenloopError(
                    f"{self._path} is in format {found}, from a newer greenloop. Upgrade this one."
                )
            connection.executescript("PRAGMA foreign_keys = ON; PRAGMA synchronous = NORMAL")
            connection.execute("PRAGMA checkpoint_fullfsync = ON")  # Only macOS needs it.
            connection.execute("SELECT (SELECT max(id) FROM runs), max(number) FROM events")
            self._adopt_other_spellings(connection)
        except BaseException:
            connection.close()
            raise
        return connection

    def _adopt_other_spellings(self, connection: sqlite3.Connection) -> None:
        """On macOS, the first release kept a workspace's path in whatever case it was typed."""
        own = os.fsdecode(self._workspace)
        query = "SELECT DISTINCT workspace FROM runs WHERE workspace != ?"
        for (stored,) in connection.execute(query, (self._workspace,)).fetchall():
            other = os.fsdecode(stored)
            if folded(other) == folded(own) and real_path(other) == Path(own):
                with connection:
                    update = "UPDATE runs SET workspace = ? WHERE workspace = ?"
                    connection.execute(update, (self._workspace, stored))

    def listen(self, event: events.Event, state: RunState) -> None:
        if isinstance(event, events.Progress):
            return
        if isinstance(event, events.Started | events.Resumed):  # The user may have set a key since.
            self._redact = Redactor([os.environ])
        now, request = time.time(), state.request
        payload = json.dumps(self._without_secrets(event.model_dump(mode="json"))).encode()
        with self._transaction() as database:
            if isinstance(event, events.Started):
                title = self._redact(request.title)
                database.execute(
                    "INSERT INTO runs (id, workspace, started, kind, title, background, owner) "
                    "VALUES (?, ?, ?, ?, ?, ?, '')",
                    (state.run_id, self._workspace, now, request.kind, title, request.background),
                )
            if isinstance(event, events.Started | events.Resumed):
                owner = _owner(os.getpid())
                names = owner, self._redact(request.title), state.run_id  # A goal can be edited.
                database.execute("UPDATE runs SET owner = ?, title = ? WHERE id = ?", names)
            row: tuple[object, ...] = state.run_id, now, zlib.compress(payload, 1)
            database.execute("INSERT INTO events (run, at, payload) VALUES (?, ?, ?)", row)
            fate = APPLYING if state.applying.changes else state.fate
            row = state.outcome, fate, state.usage.dollars, state.run_id
            database.execute("UPDATE runs SET outcome = ?, fate = ?, dollars = ? WHERE id = ?", row)
            if isinstance(event, events.Applying):  # Like the files, it must outlast a power cut.
                database.commit()
                database.execute("PRAGMA wal_checkpoint(FULL)")

    def entries(self, most: int = -1, prefix: str = "") -> list[Entry]:
        """This workspace's runs, the latest first."""
        with self._transaction() as database:
            rows = database.execute(
                "SELECT id, started, kind, title, outcome, fate, dollars, owner FROM runs "
                "WHERE workspace = ? AND substr(id, 1, ?) = ? ORDER BY started DESC LIMIT ?",
                (self._workspace, len(prefix), prefix, most),
            ).fetchall()
        return [
            Entry(run_id, started, kind, title, outcome or _status_by_owner(owner), fate, dollars)
            for run_id, started, kind, title, outcome, fate, dollars, owner in rows
        ]

    def find(self, run_id: str | None, applied: bool = False) -> StoredRun:
        """A run by its id, or the start of its id; by default the latest, or the latest applied."""
        if applied and not run_id:
            written = (e.run_id for e in self.entries() if e.fate in ("applied", APPLYING))
            run_id = next(written, None)
        found = self.entries(2 if run_id else 1, run_id or "")
        if len(found) > 1:
            raise GreenloopError(f"Several runs begin with {run_id}. Give more of the id.")
        if found:
            return self.load(found[0])
        missing = f"This workspace has no run {run_id}" if run_id else "This workspace has no runs"
        if damaged := sorted(self._path.parent.glob(f"{self._path.stem}.damaged-*.sqlite3")):
            where = f"An earlier journal was damaged, and is kept as {damaged[-1]}."
            raise GreenloopError(f"{missing}. {where}")
        if run_id:
            raise GreenloopError(f"{missing}.", Action.SHOW_HISTORY)
        raise GreenloopError(f"{missing} yet.", Action.FIX)

    def load(self, entry: Entry) -> StoredRun:
        with self._transaction() as database:
            query = "SELECT at, payload FROM events WHERE run = ? ORDER BY number"
            rows = database.execute(query, (entry.run_id,)).fetchall()
        try:
            timeline = [(at, _decode(payload)) for at, payload in rows]
        except (zlib.error, ValueError, LookupError, TypeError):
            message = f"Run {entry.run_id} is damaged, or from a newer greenloop. Start a new run."
            raise GreenloopError(message) from None
        state = functools.reduce(RunState.after, (event for _, event in timeline), RunState())
        return StoredRun(entry, state, timeline)

    def runs(self, most: int = -1) -> Iterator[StoredRun]:
        for entry in self.entries(most):
            with contextlib.suppress(GreenloopError):  # one bad run does not hide the others
                yield self.load(entry)

    def spent_on_saves_since(self, moment: float) -> float:
        """Dollars that saves have set off, in every workspace."""
        with self._transaction() as database:
            query = "SELECT total(dollars) FROM runs WHERE background AND started >= ?"
            return float(database.execute(query, (moment,)).fetchone()[0])

    def forget(self, run_id: str) -> None:
        with self._transaction() as database:
            database.execute("DELETE FROM runs WHERE id = ?", (run_id,))

    def prune(self, days: float, megabytes: float) -> None:
        """Drops the oldest runs, but never one that is running, nor the latest of all."""
        with self._transaction() as database:
            rows = database.execute(
                "SELECT id, started, outcome, owner, "
                "(SELECT total(length(payload)) FROM events WHERE run = runs.id) "
                "FROM runs ORDER BY started DESC"
            ).fetchall()
            room, expired = megabytes * 2**20, []
            for index, (run_id, started, outcome, owner, size) in enumerate(rows):
                room -= size
                too_much = room < 0 or started < time.time() - days * 86400
                if index and too_much and (outcome or _status_by_owner(owner) != "running"):
                    expired.append((run_id,))
            database.executemany("DELETE FROM runs WHERE id = ?", expired)


def _decode(payload: bytes) -> events.Event:
    # Only in JSON does pydantic take a string for base64.
    return _EVENT.validate_json(json.dumps(migrated(json.loads(zlib.decompress(payload)))))


def _is_damage(error: Exception) -> bool:
    """Our statements are fixed, so the generic SQLITE_ERROR means that a table is missing."""
    primary_code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return primary_code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


def _status_by_owner(owner: str) -> str:
    return "running" if owner and _owner(int(owner.partition("@")[0])) == owner else "interrupted"


def _create(connection: sqlite3.Connection) -> None:
    connection.execute("PRAGMA auto_vacuum = FULL")  # so that pruning gives the space back
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        if connection.execute("PRAGMA user_version").fetchone()[0] == 0:  # nobody got in first
            for statement in _SCHEMA:
                connection.execute(statement)
            connection.execute(f"PRAGMA user_version = {FORMAT}")
    with contextlib.suppress(sqlite3.OperationalError):  # the other opener is switching it
        connection.execute("PRAGMA journal_mode = WAL")
