"""Asks the tech team through remote MCP, with the official client.

pip install mcp
HANDRAISE_URL=http://127.0.0.1:8080 HANDRAISE_TOKEN=… python mcp_client.py "Is the VPN down?"
"""

import asyncio
import os
import sys

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client


async def show_progress(_seconds: float, _total: float | None, message: str | None) -> None:
    print(f"Waiting. {message}", file=sys.stderr, flush=True)


async def main() -> None:
    token = {"Authorization": f"Bearer {os.environ['HANDRAISE_TOKEN']}"}
    async with (
        httpx2.AsyncClient(headers=token, timeout=70) as http,
        Client(streamable_http_client(f"{os.environ['HANDRAISE_URL']}/mcp", http_client=http)) as client,
    ):
        tool, arguments = "ask_tech_expert", {"question": sys.argv[1]}
        while True:
            result = await client.call_tool(tool, arguments, progress_callback=show_progress)
            ticket = result.structured_content
            if ticket is None:
                sys.exit(str(result.content))
            if ticket["status"] != "waiting" or "follow_up" in ticket:
                print(ticket["report"])
                return
            tool, arguments = "collect_answer", {"ticket": ticket["ticket"]}


asyncio.run(main())
