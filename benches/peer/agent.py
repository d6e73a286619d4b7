"""The benchmark's peer: one spade-llm agent that consults ana@example.org.

Usage: HANDRAISE_PASSWORD=... agent.py XMPP_PORT MODEL_URL
"""

import asyncio
import os
import sys

# Otherwise litellm downloads a price list when it is imported.
os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"

import spade
from spade_llm import LLMAgent, LLMProvider
from spade_llm.tools import HumanInTheLoopTool


class LoopbackAgent(LLMAgent):
    """SPADE dials the JID's domain, and has no setting for another host."""

    async def _async_connect(self) -> None:
        connect = self.client.connect
        self.client.connect = lambda host, port: connect("127.0.0.1", port)
        await super()._async_connect()


async def main(port: int, model_url: str) -> None:
    # By default the whole of a conversation is kept, and its length has no limit.
    agent = LoopbackAgent(
        jid="peer@example.org",
        password=os.environ["HANDRAISE_PASSWORD"],
        provider=LLMProvider(model="openai/scripted", base_url=model_url, api_key="unused"),
        system_prompt="You are a help desk. When you are unsure, ask the human expert.",
        tools=[HumanInTheLoopTool(human_expert_jid="ana@example.org")],
    )
    agent.xmpp_port = port
    await agent.start(auto_register=False)
    print(f"{agent.jid} is online", flush=True)
    await asyncio.Event().wait()


if __name__ == "__main__":
    spade.run(main(int(sys.argv[1]), sys.argv[2]))
