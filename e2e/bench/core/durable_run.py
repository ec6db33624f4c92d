"""Runs of a model call, a 1 KB file read and a model call, with every step on disk in SQLite.

aedile's figures include its API, which starts each run and hands out its answer. LangGraph is called in its
own process, one run after another; it is bound by one core.
"""

import agent
import peers
from harness import ANSWER, SECONDS, entries, row, serve

AT_ONCE = 128
ENTRIES_A_RUN = 8

with agent.model() as model:
    with serve(agent.resources(model)) as server:
        agent.load(server, AT_ONCE, seconds=1)
        busy, alone = agent.load(server, AT_ONCE), agent.load(server, 1, seconds=2)
        assert entries(server) >= ENTRIES_A_RUN * (busy.done + alone.done)
    theirs = peers.measure("langgraph", model.url, ANSWER, SECONDS / 2)

row(
    "Durable run of model, tool, model: CPU",
    busy.cpu_us / 1e3,
    "ms",
    ("LangGraph", theirs["cpu"] * 1e3),
    times=20,
)
row(f"  {AT_ONCE} at once", busy.per_second, "runs/s", ("LangGraph", 1 / theirs["wall"]), limit=2000)
row("  one at a time", 1e3 / alone.per_second, "ms", ("LangGraph", theirs["wall"] * 1e3))
