"""An agent built on the protocol's own SDK. It plays a script, and notes what it hears.

The script has a list of steps for each prompt. A step is the name of one of the `Player`'s methods,
and its arguments.
"""

import asyncio
import json
import os
import subprocess
import sys
import uuid
from pathlib import Path

import acp
from acp import schema


class Script:
    """The test's side of it."""

    def __init__(self, home, **settings):
        self._folder = home.parent / "agent"
        self._folder.mkdir()
        self.play()
        settings["acp"] = [sys.executable, __file__, str(self._folder)]
        settings["allow_paths"] = [str(self._folder)]
        lines = (f"{name} = {json.dumps(value)}\n" for name, value in settings.items())
        with (home / "config.toml").open("a") as config:
            config.writelines(["[executors.mine]\n", *lines])

    def play(self, *prompts):
        (self._folder / "script").write_text(json.dumps(prompts))

    def heard(self, kind):
        rows = map(json.loads, (self._folder / "heard").read_text().splitlines())
        return [each[1] for each in rows if each[0] == kind]


class Player:
    def __init__(self, folder):
        self._folder, self._is_cancelled = folder, asyncio.Event()

    def _note(self, kind, what):
        with (self._folder / "heard").open("a") as heard:
            print(json.dumps([kind, what]), file=heard)

    def on_connect(self, client):
        self._client = client

    async def initialize(self, protocol_version, **_):
        can = schema.AgentCapabilities(load_session=True)
        return schema.InitializeResponse(protocol_version=protocol_version, agent_capabilities=can)

    async def new_session(self, cwd, mcp_servers, **_):
        os.chdir(cwd)
        (self._tools,) = mcp_servers
        return schema.NewSessionResponse(session_id=uuid.uuid4().hex)

    async def load_session(self, cwd, session_id, mcp_servers, **_):
        await self.new_session(cwd, mcp_servers)
        self._session = session_id
        await self.say("What it said the last time.")

    async def cancel(self, **_):
        self._is_cancelled.set()

    async def prompt(self, session_id, prompt, **_):
        self._session, text = session_id, prompt[0].text
        if "You are the reviewer" in text:
            self._note("review", session_id)
            await self.say({"approved": True, "reason": "It does what was asked."})
            return schema.PromptResponse(stop_reason="end_turn")
        self._note("session", session_id)
        self._note("prompt", text)
        steps, *later = json.loads((self._folder / "script").read_text())
        (self._folder / "script").write_text(json.dumps(later))
        for name, *arguments in steps:
            await getattr(self, name)(*arguments)
        reason = "cancelled" if self._is_cancelled.is_set() else "end_turn"
        return schema.PromptResponse(stop_reason=reason)

    async def _tell(self, update):
        await self._client.session_update(session_id=self._session, update=update)

    async def say(self, what):
        text = what if isinstance(what, str) else f"Here it is:\n```json\n{json.dumps(what)}\n```"
        for piece in (text[:7], text[7:]):
            content = schema.TextContentBlock(type="text", text=piece)
            await self._tell(schema.AgentMessageChunk(content=content))

    async def may(self, kind, title):
        await self._tell(schema.ToolCallStart(tool_call_id=title, title=title, kind=kind))
        kinds = ("allow_always", "allow_once", "reject_once")
        answer = await self._client.request_permission(
            session_id=self._session,
            tool_call=schema.ToolCallUpdate(tool_call_id=title),
            options=[schema.PermissionOption(option_id=k, name=k, kind=k) for k in kinds],
        )
        self._note("leave", chosen := getattr(answer.outcome, "option_id", None))
        return chosen == "allow_once"

    async def edit(self, path, old, new):
        if await self.may("edit", f"Edit {Path(path).absolute()}"):
            file = Path(path)
            file.write_text(file.read_text().replace(old, new) if old else new)

    async def shell(self, line):
        if await self.may("execute", line):
            done = subprocess.run(line, shell=True, capture_output=True, text=True)
            self._note("shell", done.stdout + done.stderr)

    async def tool(self, name, arguments):
        from mcp import Client, StdioServerParameters

        tools, env = self._tools, {each.name: each.value for each in self._tools.env}
        server = StdioServerParameters(command=tools.command, args=tools.args, env=env)
        async with Client(server) as client:
            self._note("tool", (await client.call_tool(name, arguments)).content[0].text)

    async def ask(self, question, choices):
        field = schema.ElicitationStringPropertySchema(type="string", enum=choices)
        form = schema.ElicitationSchema(properties={"answer": field})
        mode = schema.ElicitationFormSessionMode(session_id=self._session, requested_schema=form)
        await self._client.create_elicitation(message=question, mode=mode)
        await self._is_cancelled.wait()

    async def hang(self):
        await asyncio.Event().wait()

    async def crash(self):
        print("It has run out of ideas.", file=sys.stderr, flush=True)
        os._exit(1)

    async def sign_out(self):
        raise acp.RequestError.auth_required()


if __name__ == "__main__":
    asyncio.run(acp.run_agent(Player(Path(sys.argv[1])), use_unstable_protocol=True))
