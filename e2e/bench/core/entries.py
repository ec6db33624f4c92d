"""Entries made durable, by four nodes at once in the ledger's process.

aedile's are signed, half have a 1 KiB payload, and the ledger makes each decision again. Annona's are hashed
into a chain and synced one at a time, under a lock, so more writers would not help it.
"""

import re

import peers
from harness import crate_benchmark, row, scaled

said = crate_benchmark("aedile-ledger", "log", "append")
on_sqlite, on_postgres = map(float, re.findall(r"^append +(\d+) entries/s", said, re.MULTILINE))
theirs = ("Annona", 1 / peers.annona("append", scaled(15_000))["wall"])

row("Durable ledger entries, SQLite", on_sqlite, "entries/s", theirs, times=15)
row("  PostgreSQL", on_postgres, "entries/s", theirs, times=6)
