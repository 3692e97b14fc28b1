"""The editor's bytes, as pygls reads them.

Its own reader goes to a thread and back for every header line, and each trip waits for the global
lock. This one reads in the event loop where it can, and else makes one trip for all that has come.
"""

import asyncio
import os
import threading


class StdinReader:
    def __init__(self, descriptor: int) -> None:
        self._loop, self._stream = asyncio.get_running_loop(), asyncio.StreamReader()
        self._between_messages = False
        self._descriptor = descriptor
        try:
            self._loop.add_reader(descriptor, self._take)
        except (NotImplementedError, OSError):  # Windows, or a file
            threading.Thread(target=self._fill, daemon=True).start()

    def _read(self) -> bytes:
        try:
            return os.read(self._descriptor, 2**16)
        except OSError:
            return b""

    def _take(self) -> None:
        if data := self._read():
            self._stream.feed_data(data)
        else:
            self._loop.remove_reader(self._descriptor)
            self._stream.feed_eof()

    def _fill(self) -> None:
        while data := self._read():
            self._loop.call_soon_threadsafe(self._stream.feed_data, data)
        self._loop.call_soon_threadsafe(self._stream.feed_eof)

    async def readline(self) -> bytes:
        if self._between_messages:  # a handler that is a task begins before the next message
            self._between_messages = False
            await asyncio.sleep(0)
        try:
            return await self._stream.readline()
        except ValueError:  # too long for a header, and dropped
            return b"\n"

    async def readexactly(self, n: int) -> bytes:
        self._between_messages = True
        try:
            return await self._stream.readexactly(n)
        except asyncio.IncompleteReadError:
            return b""
