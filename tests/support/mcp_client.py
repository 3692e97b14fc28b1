"""The official MCP client, on a real `greenloop mcp`."""

import contextlib
import os

from mcp import StdioServerParameters
from mcp.client.client import Client


@contextlib.asynccontextmanager
async def tools(sample, *flags):
    command, *arguments = *sample.quickest_program(), "mcp", *flags
    server = StdioServerParameters(
        command=command, args=arguments, cwd=sample.root, env=dict(os.environ)
    )
    async with Client(server) as client:

        async def ask(tool, **arguments):
            result = await client.call_tool(tool, arguments)
            (content,) = result.content
            return (result.structured_content or {}) | {
                "text": content.text,
                "bad": result.is_error,
            }

        ask.client = client
        yield ask
