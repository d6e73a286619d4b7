"""An MCP host on the official client. It starts the server in its arguments, and prints as JSON
the tools' names and the result of each call on standard input."""

import asyncio
import json
import os
import sys

from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client


async def main():
    server = StdioServerParameters(command=sys.argv[1], args=sys.argv[2:], env=dict(os.environ))
    async with stdio_client(server) as streams, ClientSession(*streams) as session:
        await session.initialize()
        print(json.dumps([tool.name for tool in (await session.list_tools()).tools]), flush=True)
        for name, arguments in json.load(sys.stdin):
            result = await session.call_tool(name, arguments)
            said = {"error": result.content[0].text} if result.is_error else result.structured_content
            print(json.dumps(said), flush=True)


asyncio.run(main())
