"""Time to the first token and tokens a second with the demo's model, through aedile and directly.

The two take turns at the same requests, since the model's own speed varies by more than aedile adds.
"""

import socket
import statistics
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import NamedTuple

from harness import CACHE, QUICK, ROOT, Server, output, perimeter, prose, row, serve, started
from scripted import chat, connected, events

CALLERS = (1, 4, 8, 16)
TOKENS = 32
# Each is through aedile, directly, directly and through aedile, so that a drift favours neither.
ROUNDS = {callers: 1 if QUICK else max(2, 8 // callers) for callers in CALLERS}
WITHIN = 0.98


class Turn(NamedTuple):
    first_token_ms: float
    tokens_a_second: float


@contextmanager
def llama_server() -> Iterator[Server]:
    output(ROOT / "e2e/model/install.sh")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    slots = max(CALLERS)
    options = (
        f"--host 127.0.0.1 --port {port} -c {256 * slots} -np {slots} --cache-ram 0 --offline --log-disable"
    )
    model = CACHE / "model/smollm2-135m-q8_0.gguf"
    with started(CACHE / "llama/bin/llama-server", "-m", model, *options.split()) as process:
        server = Server(process.pid, f"http://127.0.0.1:{port}")
        while process.poll() is None:
            with suppress(OSError):
                server.call("/health")
                break
            time.sleep(0.1)
        assert process.poll() is None, "llama-server did not start"
        yield server


def first_token_seconds(server: Server) -> float:
    fixed = {"max_tokens": TOKENS, "ignore_eos": True, "temperature": 0, "cache_prompt": False}
    body = chat(server, f"Go on: {prose(80)}", stream_options={"include_usage": True}, **fixed)
    start, first = time.perf_counter(), None
    with connected(server) as connection:
        for chunk in events(server, connection, "/v1/chat/completions", body):
            if first is None and any(choice["delta"].get("content") for choice in chunk["choices"]):
                first = time.perf_counter() - start
    assert first and chunk["usage"]["completion_tokens"] == TOKENS, chunk
    return first


def turn(server: Server, callers: int) -> Turn:
    start = time.perf_counter()
    with ThreadPoolExecutor(callers) as pool:
        first = statistics.mean(pool.map(first_token_seconds, [server] * callers))
    return Turn(first * 1e3, callers * TOKENS / (time.perf_counter() - start))


with llama_server() as llama, serve(perimeter(llama)) as gateway:
    turn(gateway, max(CALLERS))
    for callers, rounds in ROUNDS.items():
        through, direct = list[Turn](), list[Turn]()
        for server, turns in [
            (gateway, through),
            (llama, direct),
            (llama, direct),
            (gateway, through),
        ] * rounds:
            turns.append(turn(server, callers))
        ours, theirs = (
            Turn(*map(statistics.median, zip(*turns, strict=True))) for turns in (through, direct)
        )
        work = f"The real model, {callers} at once: first token"
        row(work, ours.first_token_ms, "ms", ("direct", theirs.first_token_ms), times=WITHIN)
        row("  in all", ours.tokens_a_second, "tokens/s", ("direct", theirs.tokens_a_second), times=WITHIN)
