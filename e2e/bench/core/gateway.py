"""Chat completions of 1 KB through each gateway. wrk, the gateway and the model server share the cores.

aedile authenticates and classifies each, and has its signed decision on disk before it sends it on. The
others do none of that.
"""

import os
from pathlib import Path

import peers
from harness import Load, Server, chat_load, entries, median_seconds, perimeter, row, serve, stub

ALLOWANCE_MS = 0.15


def alone_and_busy(gateway: Server) -> tuple[Load, Load]:
    chat_load(gateway, 32, seconds=1)
    return chat_load(gateway, 1), chat_load(gateway, 32)


def commit_ms() -> float:
    """The median time to append 4 KiB to a file and have it on this disk."""
    with Path("commit").open("wb", buffering=0) as file:

        def commit() -> None:
            file.write(bytes(4096))
            os.fdatasync(file.fileno())

        return median_seconds(commit, 2000) * 1e3


with stub() as model:
    direct = chat_load(model, 1, seconds=2).median_ms
    with peers.proxy(model) as gateway:
        nginx_busy = chat_load(gateway, 32, seconds=2)
    with peers.tensorzero(model) as gateway:
        their_alone, their_busy = alone_and_busy(gateway)
    commit = commit_ms()
    with serve(perimeter(model)) as gateway:
        alone, busy = alone_and_busy(gateway)
        assert entries(gateway) >= 2 * (alone.done + busy.done), "each call has a decision and a result"

row(
    "Gateway, 1 KB, 32 connections",
    busy.per_second,
    "calls/s",
    ("TensorZero", their_busy.per_second),
    times=2,
)
row("  beside a plain proxy", busy.per_second, "calls/s", ("nginx", nginx_busy.per_second))
row("  CPU a call", busy.cpu_us, "µs", ("TensorZero", their_busy.cpu_us))
row("  99th percentile", busy.p99_ms, "ms", ("TensorZero", their_busy.p99_ms))
added, they_add = alone.median_ms - direct, ("TensorZero", their_alone.median_ms - direct)
row("Gateway, one connection, median added time", added, "ms", they_add, limit=commit + ALLOWANCE_MS)
row("  one durable commit: 4 KiB appended and synced", commit, "ms")
