"""Classifying, placing and recording a prompt of 4 KB.

Annona is called in its own process, with a model that is a function. aedile is called through the gateway,
so its figures also hold authentication, HTTP on both sides, and a second entry for the result.
"""

from pathlib import Path

import peers
from harness import SECONDS, chat_load, entries, perimeter, prose, row, scaled, serve, stub

SIZE = 4096

Path("prompt").write_text(prose(SIZE))
theirs = peers.annona("step", "prompt", scaled(5000))
with stub() as model, serve(perimeter(model)) as gateway:
    direct = chat_load(model, 1, SIZE, seconds=1)
    chat_load(gateway, 32, SIZE, seconds=1)
    busy, alone = chat_load(gateway, 32, SIZE), chat_load(gateway, 1, SIZE, seconds=max(1, SECONDS // 2))
    assert entries(gateway) >= 2 * (alone.done + busy.done), "each call has a decision and a result"

row(
    "Classify, place and record 4 KB: CPU under load",
    busy.cpu_us,
    "µs",
    ("Annona", theirs["cpu"] * 1e6),
    times=10,
)
added = 1e6 / alone.per_second - 1e6 / direct.per_second
row("  mean time alone", added, "µs", ("Annona", theirs["wall"] * 1e6), times=2)
