"""The commands and the console's calls that read a large ledger.

ENTRIES=10000000 sets its size, which is 300,000 by default. Ten million take about 8 GB under TMPDIR.
What is looked for is the oldest, behind gateway calls, runs and then the children of workflows.
"""

import json
import os
from collections.abc import Callable
from typing import Any

import agent
from harness import (
    AEDILE,
    ANSWER,
    Server,
    chat_load,
    entries,
    median_seconds,
    resource,
    row,
    scaled,
    serve,
    timed,
)
from native import run, stored_bytes

ENTRIES = int(os.environ.get("ENTRIES", scaled(300_000)))
BURST_SECONDS = max(1, ENTRIES // 1_000_000)
# A burst has to outlast the first answers.
CONNECTIONS = min(256, ENTRIES // 2000)
FAN_OUT = min(10_000, ENTRIES // 100)
ROUNDS = 5


def fill(server: Server) -> None:
    def until(share: float, work: Callable[[], object]) -> None:
        while entries(server) < ENTRIES * share:
            work()

    # The model asks for a file unless the request is long.
    until(0.5, lambda: chat_load(server, CONNECTIONS, 1400, BURST_SECONDS))
    until(0.85, lambda: agent.load(server, CONNECTIONS, BURST_SECONDS))
    until(1, lambda: run(server, "workflow/fan", json.dumps({"items": list(range(FAN_OUT))})))


def command(words: str, holds: Callable[[Any], object], name: str = "") -> None:
    def once() -> None:
        printed = json.loads(timed(AEDILE, "--state", "state", "--json", *words.split()).output)
        assert holds(printed), f"aedile {words} printed {str(printed)[:1000]}"

    row(f"  aedile {name or words}", median_seconds(once, ROUNDS) * 1e3, "ms")


def call(name: str, path: str, holds: Callable[[Any], object]) -> None:
    def once() -> None:
        answer = server.call(f"/api/v1/{path}")
        assert holds(answer), f"{path} gave {str(answer)[:1000]}"

    row(f"  the console: {name}", median_seconds(once, ROUNDS) * 1e3, "ms")


with agent.model() as model:
    step = {"name": "each", "forEach": "${inputs.items}", "parallelism": 256, "tool": "file_read"}
    step["arguments"] = {"path": "minutes.txt", "limit": 1}
    inputs = {"properties": {"items": {"type": "array"}}}
    resources = [
        *agent.resources(model),
        resource("Workflow", "fan", {"inputs": inputs, "folders": [{"name": "notes"}], "steps": [step]}),
        resource("Workflow", "ask", {"steps": [{"name": "it", "ask": {"question": agent.QUESTION}}]}),
        resource("Run", "first", {"agent": agent.NAME, "message": agent.QUESTION}),
    ]
    with serve(resources) as server:
        oldest = run(server, agent.NAME, agent.QUESTION)["run"]
        waiting = run(server, "workflow/ask", "{}", "Waiting")["run"]
        fill(server)
        (log,) = server.call("/api/v1/organisations")
        row(f"A ledger of {log['entries']:,} entries, on disk", stored_bytes() / 1e6, "MB")

        organisation = f"organisations/{log['name']}"
        call("runs", "runs?roots=true&limit=50", lambda runs: len(runs) == 50)
        runs = "runs?namespace=default&roots=true&limit=50"
        call("a namespace's runs", runs, lambda runs: len(runs) == 50)
        call("those that wait", f"{runs}&phase=Waiting", lambda runs: [it["run"] for it in runs] == [waiting])
        call("a run", f"runs/{oldest}/story?payloads=true", lambda story: ANSWER in json.dumps(story))
        call("the inbox", "requests?payloads=true&limit=100", lambda requests: len(requests) == 1)
        call("usage", "usage", lambda usage: agent.NAME in json.dumps(usage))
        call("what flowed where", f"{organisation}/flows", lambda flowed: flowed["entries"] == 10_000)
        page = f"{organisation}/entries?from={log['entries'] // 2}&limit=100"
        call("a page of the log", page, lambda page: len(page["entries"]) == 100)
        row("  memory of aedile serve after all this", server.resident_mib(), "MiB")

command("runs", lambda runs: len(runs) == 100)
command("runs --phase Waiting", lambda runs: [it["run"] for it in runs] == [waiting])
command("runs --agent workflow/ask", lambda runs: [it["run"] for it in runs] == [waiting])
command(f"runs --under {waiting}", lambda runs: len(runs) == 1, "runs --under RUN")
command(f"why {oldest}", lambda why: len(why["steps"]) == 3, "why RUN")
command("why first", lambda why: len(why["steps"]) == 3, "why RUN-OBJECT")

audit = timed(AEDILE, "--state", "state", "--json", "audit")
counts = json.loads(audit.output)
assert counts["gatewayCalls"] * 2 >= ENTRIES * 0.49 and counts["runs"] > FAN_OUT, counts
row("  aedile audit", log["entries"] / audit.seconds, "entries/s")
row("  its memory", audit.peak_mib, "MiB")
