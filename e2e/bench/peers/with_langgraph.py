"""Times runs of model, tool, model with LangGraph's SQLite checkpointer, as it is by default.

usage: with_langgraph.py MODEL_URL ANSWER SECONDS, in a folder that has notes/minutes.txt
"""

# mypy: disable-error-code="import-not-found"
import json
import sqlite3
import sys
import time
import uuid
from pathlib import Path

from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

url, answer, seconds = sys.argv[1:]


def file_read(path: str) -> str:
    """Read a text file."""
    return Path("notes", path).read_text()


model = ChatOpenAI(model="stub", base_url=f"{url}/v1", api_key="unchecked").bind_tools([file_read])
builder = StateGraph(MessagesState)
builder.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
builder.add_node("tools", ToolNode([file_read]))
builder.add_edge(START, "model")
builder.add_conditional_edges("model", tools_condition)
builder.add_edge("tools", "model")
graph = builder.compile(checkpointer=SqliteSaver(sqlite3.connect("langgraph.db", check_same_thread=False)))


def run() -> None:
    thread = {"configurable": {"thread_id": str(uuid.uuid4())}}
    messages = graph.invoke({"messages": [("user", "When is the meeting?")]}, thread)["messages"]
    assert [message.type for message in messages] == ["human", "ai", "tool", "ai"]
    assert messages[-1].content == answer


for _ in range(20):
    run()
runs, wall, cpu = 0, time.perf_counter(), time.process_time()
while time.perf_counter() - wall < float(seconds):
    run()
    runs += 1
wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
print(json.dumps({"wall": wall / runs, "cpu": cpu / runs}))
