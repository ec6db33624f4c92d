"""What parked runs cost `aedile serve` at rest, which is the ledger as well as a node."""

import json
import subprocess
import time

from harness import AEDILE, SECONDS, Server, completion, median_seconds, returning, row, scaled, serve, stub
from native import office, park

PARKED = scaled(100_000)
# The ledger does its chores every five seconds.
REST_SECONDS = max(5, SECONDS)


def at_rest(server: Server) -> tuple[float, float]:
    """CPU as a percentage of one core, and memory."""
    time.sleep(2)
    before = server.cpu_seconds()
    time.sleep(REST_SECONDS)
    return (server.cpu_seconds() - before) / REST_SECONDS * 100, server.resident_mib()


def count_parked() -> None:
    # Held runs are a problem to report, so it does not exit with 0.
    status = subprocess.run([AEDILE, "--state", "state", "status", "--json"], capture_output=True, text=True)
    runs = json.loads(status.stdout)["runs"]
    assert min(runs["Held"], runs["Waiting"]) >= PARKED // 2 and runs["Pending"] + runs["Running"] == 0, runs


write = {"name": "file_write", "arguments": json.dumps({"path": "/drafts/draft.txt", "content": "Tuesday"})}
call = completion({"tool_calls": [{"id": "1", "type": "function", "function": write}]}, "tool_calls")
with stub(returning(call)) as model:
    resources = office(model, placement=[{"class": "internal", "allow": ["stub"]}])
    with serve(resources) as server:
        empty = at_rest(server)
        park(server, PARKED // 2, "Waiting", {"agent": "clerk", "message": "Write it down."})
        park(server, PARKED // 2, "Held", {"agent": "clerk", "message": "Hello.", "class": "restricted"})
        cpu, memory = at_rest(server)
    with serve(resources) as server:
        restarted = at_rest(server)[1]
        status_seconds = median_seconds(count_parked, 3)

row(f"CPU at rest with {PARKED:,} parked runs", cpu, "% of a core", ("with none", empty[0]))
row("  memory after parking them", memory, "MiB", ("with none", empty[1]))
row("  memory after a restart", restarted, "MiB", ("with none", empty[1]))
row("  aedile status", status_seconds * 1e3, "ms")
