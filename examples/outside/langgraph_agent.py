"""A LangGraph agent with one tool, which asks the tech team over the HTTP API.

pip install langgraph langchain-openai httpx
HANDRAISE_URL=http://127.0.0.1:8080 HANDRAISE_TOKEN=… python langgraph_agent.py "Is the VPN down?"
"""

import os
import sys
import uuid

import httpx
from langchain_core.messages import BaseMessage, HumanMessage
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

desk = httpx.Client(
    base_url=f"{os.environ['HANDRAISE_URL']}/api/v1/",
    headers={"Authorization": f"Bearer {os.environ['HANDRAISE_TOKEN']}"},
    timeout=70,
)


@tool
def ask_tech_expert(question: str) -> str:
    """Ask a person on the tech team. It can take some minutes."""
    key = {"Idempotency-Key": str(uuid.uuid4())}
    while True:
        asked = desk.post("queries?wait=50", json={"team": "tech", "question": question}, headers=key)
        ticket = asked.raise_for_status().json()
        if ticket["status"] != "waiting" or "follow_up" in ticket:
            return str(ticket["report"])


model = ChatOpenAI(model=os.environ.get("MODEL", "gpt-6-luna")).bind_tools([ask_tech_expert])


def think(state: MessagesState) -> dict[str, list[BaseMessage]]:
    return {"messages": [model.invoke(state["messages"])]}


graph = StateGraph(MessagesState)
graph.add_node("think", think)
graph.add_node("tools", ToolNode([ask_tech_expert]))
graph.add_edge(START, "think")
graph.add_conditional_edges("think", tools_condition)
graph.add_edge("tools", "think")

print(graph.compile().invoke({"messages": [HumanMessage(sys.argv[1])]})["messages"][-1].content)
