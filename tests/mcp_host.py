"""An MCP host on the official client. It starts the server in its arguments, and prints as JSON
the tools' names and the result of each call on standard input. MCP_MODE is "legacy" for the old
handshake, or a newer protocol's version. A call is cancelled once the file "cancel" exists."""

import asyncio
import json
import os
import pathlib
import sys

from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client


async def main():
    server = StdioServerParameters(command=sys.argv[1], args=sys.argv[2:], env=dict(os.environ))
    async with Client(stdio_client(server), mode=os.environ["MCP_MODE"]) as client:
        print(json.dumps([tool.name for tool in (await client.list_tools()).tools]), flush=True)
        for name, arguments in json.load(sys.stdin):
            call = asyncio.create_task(client.call_tool(name, arguments))
            while not (await asyncio.wait([call], timeout=0.05))[0]:
                if pathlib.Path("cancel").exists():
                    pathlib.Path("cancel").unlink()
                    call.cancel()
            if call.cancelled():
                continue
            result = call.result()
            said = {"error": result.content[0].text} if result.is_error else result.structured_content
            print(json.dumps(said), flush=True)


asyncio.run(main())
