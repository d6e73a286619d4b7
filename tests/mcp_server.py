"""An MCP server on the official library, which speaks the newest protocol. It uses standard input and
output, or with a port streamable HTTP, whose replies are events unless "json" follows."""

import asyncio
import pathlib
import sys

from mcp.server.mcpserver import Context, MCPServer

server = MCPServer("test")


@server.tool()
def version(context: Context) -> str:
    return context.protocol_version


@server.tool(structured_output=False)
def flood() -> str:
    return "x" * 20_000_000


@server.tool()
async def hang() -> str:
    try:
        await asyncio.Event().wait()
    finally:
        pathlib.Path("cancelled").touch()


if len(sys.argv) > 1:
    server.run(
        "streamable-http",
        port=int(sys.argv[1]),
        json_response="json" in sys.argv,
        json_cancel_on_disconnect=True,
    )
else:
    server.run()
