"""A run of one model call, from the start of the command to its exit, on a ledger that is already long.

Annona reads its whole ledger at each start, and gets a tenth of the entries so that this ends in time.
"""

import agent
import peers
from harness import ANSWER, aedile, chat_load, entries, manifests, median_seconds, row, scaled, serve, stub

STORED = scaled(1_000_000)


def ours() -> None:
    assert aedile("-f", file, "run", "--quiet", agent.NAME, agent.QUESTION).strip() == ANSWER


def theirs() -> None:
    assert ANSWER in peers.at_home(peers.ANNONA, "run", "--once", "--no-cloud", "--task", agent.QUESTION)


with agent.model() as model, serve(agent.resources(model)) as server:
    while entries(server) < STORED // 5:
        agent.load(server, 128, seconds=1)
    while entries(server) < STORED:
        chat_load(server, 128, 2048, seconds=1)

with stub() as model:
    file = manifests(agent.resources(model))
    our_seconds = median_seconds(ours, 21)

with peers.annona_set_up():
    peers.measure("annona", "fill", STORED // 10)
    their_seconds = median_seconds(theirs, 3)

work = f"aedile run from a cold process, {STORED:,} entries"
row(work, our_seconds * 1e3, "ms", ("Annona", their_seconds * 1e3), limit=50)
