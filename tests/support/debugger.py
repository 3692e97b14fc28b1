"""A client of the Debug Adapter Protocol, as small as a walk through a test needs."""

import asyncio
import contextlib
import json


class Refused(Exception):
    pass


class Debugger:
    def __init__(self, reader, writer):
        self._reader, self._writer, self._sent = reader, writer, 0
        self.stop = None

    async def _read(self):
        header = await asyncio.wait_for(self._reader.readuntil(b"\r\n\r\n"), 90)
        return json.loads(await self._reader.readexactly(int(header.split()[1])))

    async def ask(self, command, **arguments):
        self._sent += 1
        request = {"seq": self._sent, "type": "request", "command": command}
        data = json.dumps(request | {"arguments": arguments}).encode()
        self._writer.write(b"Content-Length: %d\r\n\r\n%b" % (len(data), data))
        while (answer := await self._read()).get("request_seq") != self._sent:
            pass
        if not answer["success"]:
            raise Refused(answer["message"])
        return answer["body"]

    async def frames(self):
        return (await self.ask("stackTrace", threadId=1))["stackFrames"]

    async def move(self, command, **arguments):
        """Returns the name and the line of the frame in which it stops."""
        await self.ask(command, threadId=1, **arguments)
        while (event := await self._read())["event"] != "stopped":
            pass
        self.stop = event["body"]
        top = (await self.frames())[0]
        return top["name"], top["line"]

    async def parts(self, holder):
        found = await self.ask("variables", variablesReference=holder["variablesReference"])
        return {each["name"]: each for each in found["variables"]}

    async def variables(self, depth=0):
        frame = (await self.frames())[depth]
        return await self.parts((await self.ask("scopes", frameId=frame["id"]))["scopes"][0])

    async def values(self, depth=0):
        return {name: each["value"] for name, each in (await self.variables(depth)).items()}

    async def evaluate(self, expression):
        return (await self.ask("evaluate", expression=expression))["result"]


@contextlib.asynccontextmanager
async def connected(started):
    reader, writer = await asyncio.open_connection("127.0.0.1", started["port"])
    with contextlib.closing(writer):
        debugger = Debugger(reader, writer)
        assert (await debugger.ask("initialize", adapterID="greenloop"))["supportsStepBack"]
        yield debugger


@contextlib.asynccontextmanager
async def walking(editor, **about):
    started = await editor.command("walk", **about)
    assert "port" in started, started
    async with connected(started) as debugger:
        await debugger.ask("launch", token=started["token"])
        debugger.start = await debugger.move("configurationDone")
        yield debugger
