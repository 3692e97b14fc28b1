"""Any language server as a check. Each inspection starts it anew, so it sees one text only."""

import asyncio
import json
import posixpath
import time
from typing import Any

from greenloop.checkers.checker import Report, Workdir
from greenloop.checkers.command import CommandChecker
from greenloop.core.errors import GreenloopError
from greenloop.core.words import some
from greenloop.workspace import process
from greenloop.workspace.text import legible

MOST_FILES = 500
_QUIET = 1.0  # seconds without a word, after which a server that pushes is taken to be done
# A language's id in LSP, for each suffix that is not that id itself.
_LANGUAGES = {"py": "python", "pyi": "python", "rs": "rust", "rb": "ruby", "h": "c", "cc": "cpp"}
_LANGUAGES |= {"js": "javascript", "mjs": "javascript", "jsx": "javascriptreact", "yml": "yaml"}
_LANGUAGES |= {"ts": "typescript", "tsx": "typescriptreact", "sh": "shellscript", "md": "markdown"}
_CAPABILITIES = {
    "textDocument": {"publishDiagnostics": {"versionSupport": True}, "diagnostic": {}},
    "workspace": {"configuration": True, "workspaceFolders": True},
    "window": {"workDoneProgress": True},
}
_TRY_AGAIN = (-32801, -32802)  # ContentModified and ServerCancelled: it was still loading

Json = dict[str, Any]


class LanguageServer(CommandChecker):
    on_save = False  # the editor runs it already
    _slowest = 0.0  # the longest that it has taken to push a diagnostic

    async def check(self, workdir: Workdir) -> Report:
        paths, launch = workdir.files(self.reads), workdir.launch
        if len(paths) > MOST_FILES:
            raise GreenloopError(
                f"The check {self.name} would open over {MOST_FILES} files. Narrow its `files`."
            )
        if not paths:
            return Report()
        command, complaints = [*launch.wrapper, *self.command(workdir)], bytearray()
        # The build cache of Go's checkers, and that of many others, is not writable when confined.
        env = launch.env | ({"XDG_CACHE_HOME": str(workdir.scratch)} if launch.wrapper else {})
        async with process.started(command, launch.cwd, env) as child:
            draining = asyncio.create_task(process.drain(child.stderr, complaints, 1000))
            connection = _Connection(child, workdir)
            try:
                async with asyncio.timeout(self.spec.timeout):
                    await self._ask(connection, paths)
            except TimeoutError:
                silent = some(sorted(set(paths) - connection.diagnostics.keys()) or paths)
                return workdir.crash(f"It gave no verdict on {silent} in {self.spec.timeout:g} s.")
            except (EOFError, OSError, ValueError, LookupError, TypeError) as error:
                await asyncio.wait([draining], timeout=0.2)
                said = complaints.decode("utf-8", "replace").strip() or error
                return workdir.crash(f"It did not answer as a language server does: {said}")
            finally:
                draining.cancel()
        findings = [
            workdir.from_lsp(path, each, str(each.get("code") or ""))
            for path in paths
            for each in connection.diagnostics[path]
            if each.get("severity", 1) <= 2
        ]
        return Report(tuple(findings))

    async def _ask(self, connection: "_Connection", paths: list[str]) -> None:
        workdir, folders = connection.workdir, connection.folders
        start = {"processId": None, "rootUri": folders[0]["uri"], "workspaceFolders": folders}
        answer = await connection.request("initialize", start | {"capabilities": _CAPABILITIES})
        connection.send(method="initialized", params={})
        uris = {path: (workdir.launch.root / path).as_uri() for path in paths}
        for path, uri in uris.items():
            ending = posixpath.splitext(path)[1][1:]
            document = {"uri": uri, "version": 1, "languageId": _LANGUAGES.get(ending, ending)}
            document["text"] = legible(workdir.snapshot.text(path))
            connection.send(method="textDocument/didOpen", params={"textDocument": document})
        if answer["capabilities"].get("diagnosticProvider") is not None:
            pulled = {}
            for path, uri in uris.items():
                params = {"textDocument": {"uri": uri}}
                report = await connection.request("textDocument/diagnostic", params)
                pulled[path] = report["items"]
            connection.diagnostics = pulled
            return
        # Some servers push an empty list first. So that this is never taken for a cure, the wait
        # is twice as long as any diagnostic has taken, and the unpatched files are inspected first.
        opened = time.monotonic()
        while True:
            settled = not connection.working and connection.diagnostics.keys() >= set(paths)
            wait = max(_QUIET, opened + 2 * self._slowest - time.monotonic()) if settled else None
            if not await connection.receive(wait):
                break
        self._slowest = max(self._slowest, connection.last_diagnostic - opened)


class _Connection:
    def __init__(self, child: asyncio.subprocess.Process, workdir: Workdir) -> None:
        assert child.stdin and child.stdout
        self._in, self._out, self.workdir = child.stdin, child.stdout, workdir
        folder = workdir.launch.root / workdir.launch.cwd.relative_to(workdir.launch.sandbox)
        self.folders = [{"uri": folder.as_uri(), "name": folder.name}]
        self.diagnostics: dict[str, list[Json]] = {}
        self.working: set[object] = set()
        self.last_diagnostic = 0.0
        self._asked = 0

    def send(self, **message: object) -> None:
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self._in.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))

    async def request(self, method: str, params: object) -> Any:
        self._asked += 1
        self.send(id=self._asked, method=method, params=params)
        while "method" in (message := await self.receive() or {}) or message["id"] != self._asked:
            pass
        if "error" not in message:
            return message["result"]
        if message["error"]["code"] not in _TRY_AGAIN:
            raise ValueError(message["error"]["message"])
        await self.receive(0.2)
        return await self.request(method, params)

    async def receive(self, seconds: float | None = None) -> Json | None:
        """The next message, already acted on; None if there is none in time."""
        try:
            async with asyncio.timeout(seconds):
                head = await self._out.readuntil(b"\r\n\r\n")
        except TimeoutError:
            return None
        length = int(head.lower().partition(b"content-length:")[2].split()[0])
        message: Json = json.loads(await self._out.readexactly(length))
        method, params = message.get("method"), message.get("params") or {}
        if method == "textDocument/publishDiagnostics" and params.get("version") in (None, 1):
            if path := self.workdir.path_of_uri(params["uri"]):
                self.diagnostics[path] = params["diagnostics"] or []
                if params["diagnostics"]:
                    self.last_diagnostic = time.monotonic()
        elif method == "$/progress" and params["value"].get("kind") == "end":
            self.working.discard(params["token"])
        elif method == "$/progress":
            self.working.add(params["token"])
        elif method == "workspace/configuration":
            self.send(id=message["id"], result=[{} for _ in params["items"]])
        elif method and "id" in message:
            folders = self.folders if method == "workspace/workspaceFolders" else None
            self.send(id=message["id"], result=folders)
        return message
