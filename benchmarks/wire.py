"""The least of an LSP client, so that what is timed is the server."""

import itertools
import json
import queue
import subprocess
import threading
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

Json = dict[str, Any]
PATIENCE = 300


class Wire:
    def __init__(self, command: Sequence[str], env: Mapping[str, str]) -> None:
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, env=env)
        self.heard: dict[str, list[Json]] = defaultdict(list)
        self._news = threading.Condition()
        self._answers: queue.Queue[Json] = queue.Queue()
        self._ids = itertools.count(1)
        threading.Thread(target=self._read, daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        assert self.process.stdin
        self.process.stdin.close()
        self.process.wait(PATIENCE)

    def _read(self) -> None:
        out = self.process.stdout
        assert out
        size = 0
        while line := out.readline():
            if line.lower().startswith(b"content-length"):
                size = int(line.partition(b":")[2])
            elif not line.strip():
                message = json.loads(out.read(size))
                if "method" not in message:
                    self._answers.put(message)
                    continue
                with self._news:
                    self.heard[message["method"]].append(message.get("params"))
                    self._news.notify_all()

    def notify(self, method: str, params: Json, **more: int) -> None:
        assert self.process.stdin
        body = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **more}).encode()
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.process.stdin.flush()

    def request(self, method: str, params: Json) -> Any:
        self.notify(method, params, id=next(self._ids))
        answer = self._answers.get(timeout=PATIENCE)
        if "error" in answer:
            raise SystemExit(f"{method} failed: {answer['error']}")
        return answer["result"]

    def initialize(self, root: Path, **options: object) -> None:
        given = {"capabilities": {}, "rootUri": root.as_uri(), "initializationOptions": options}
        self.request("initialize", {"processId": None, **given})

    def command(self, name: str, **given: object) -> Any:
        params = {"command": f"greenloop.{name}", "arguments": [given]}
        return self.request("workspace/executeCommand", params)

    @property
    def status(self) -> Json:
        return (self.heard["greenloop/status"] or [{}])[-1]

    def until(self, condition: Callable[[], object]) -> None:
        with self._news:
            if not self._news.wait_for(condition, PATIENCE):
                raise SystemExit(f"The server never got there. Its status: {self.status}")
