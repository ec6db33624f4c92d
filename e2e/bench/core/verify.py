"""Verifying a log that gateway calls and runs wrote under load.

aedile's time is that of the whole command, which checks hashes and signatures and makes each decision
again, and may use every core. Annona's is that of the function that checks its chain of hashes.
"""

import json

import agent
import peers
from harness import AEDILE, SECONDS, aedile, chat_load, entries, median_seconds, output, row, scaled, serve

with agent.model() as model, serve(agent.resources(model)) as server:
    chat_load(server, 32, 2048, seconds=max(1, SECONDS // 2))
    agent.load(server, 32)
    written = entries(server)

key = aedile("ledger", "key").strip()
aedile("ledger", "export", "--out", "export.jsonl")


def speed(*words: str) -> float:
    def verify() -> None:
        [log] = json.loads(output(AEDILE, "--json", "verify", "--key", key, *words))["logs"]
        assert int(log["checkpoint"].splitlines()[1]) >= written

    return written / median_seconds(verify, 3)


theirs = ("Annona", 1 / peers.annona("verify", scaled(50_000))["wall"])
row(
    "Verify a log written under load: an export",
    speed("--bundle", "export.jsonl"),
    "entries/s",
    theirs,
    times=10,
)
row("  from the database", speed("--state", "state"), "entries/s", theirs, times=10)
