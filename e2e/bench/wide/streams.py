"""A streamed answer through the gateway, as it is and with values to put back; and many streams held open."""

import asyncio
import resource as limits
import statistics
import time
from urllib.parse import urlsplit

from harness import DETECTORS, Server, perimeter, prose, resource, row, scaled, serve, stub
from scripted import Model, chat, connected, pieces

WORDS = prose(12_000).split()[:2000]
TEXT = " ".join(WORDS)
# Every twentieth word is an address of its own.
CONFIDENTIAL = " ".join(word if at % 20 else f"clerk{at}@example.com" for at, word in enumerate(WORDS))
ROUNDS = scaled(100)
OPEN_STREAMS = scaled(5000)
OPENED_AT_ONCE = 100


def first_piece_ms(server: Server, text: str) -> float:
    """For a short answer, so that the model's writing the rest delays nothing."""
    times = []
    with connected(server) as connection:
        for _ in range(ROUNDS):
            start, answer = time.perf_counter(), pieces(server, connection, chat(server, f"Repeat {text}"))
            first = next(answer)
            times.append(time.perf_counter() - start)
            assert first + "".join(answer) == text
    return statistics.median(times) * 1e3


def cpu_us_a_piece(server: Server, text: str) -> float:
    before = server.cpu_seconds()
    with connected(server) as connection:
        for _ in range(ROUNDS):
            assert "".join(pieces(server, connection, chat(server, f"Repeat {text}"))) == text
    return (server.cpu_seconds() - before) / ROUNDS / len(WORDS) * 1e6


async def hold_open(server: Server, model: Model) -> float:
    """The server's memory while every stream has had its first word and waits for the rest."""
    address, body = urlsplit(server.url), chat(server, "Hold Tuesday or Wednesday", user=prose(1000))
    headers = {**server.headers, "Host": address.netloc, "Content-Length": len(body)}
    lines = ["POST /v1/chat/completions HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items())]

    async def begin() -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        reader, writer = await asyncio.open_connection(address.hostname, address.port)
        writer.write("\r\n".join([*lines, "", ""]).encode() + body)
        assert b" 200 " in await reader.readline()
        await reader.readuntil(b"Tuesday")
        return reader, writer

    streams = []
    for _ in range(OPEN_STREAMS // OPENED_AT_ONCE):
        streams += await asyncio.gather(*(begin() for _ in range(OPENED_AT_ONCE)))
    await asyncio.sleep(2)
    memory = server.resident_mib()
    model.release()
    for reader, writer in streams:
        assert b"Wednesday" in await reader.readuntil(b"[DONE]")
        writer.close()
    return memory


model, sent = Model(), list[bytes]()
model.on_request = sent.append
with stub("return 503;", "absent") as absent:
    inside = {
        "jurisdiction": "eu",
        "maxClass": "confidential",
        "openai": {"baseUrl": absent.url, "model": "x"},
    }
    placement = [
        {"class": "internal", "allow": ["stub"]},
        {"class": "confidential", "allow": ["inside"], "onUnavailable": "redact"},
    ]
    classification = {"rules": [{"class": "confidential", "detectors": DETECTORS}]}
    policy = perimeter(model, placement=placement, classification=classification)
    with serve([*policy, resource("Substrate", "inside", inside)]) as gateway:
        direct = ("direct", first_piece_ms(model, "Tuesday morning"))
        row("A stream's first piece", first_piece_ms(gateway, "Tuesday morning"), "ms", direct)
        row("  with redaction", first_piece_ms(gateway, "anna@example.com again"), "ms", direct)
        row(f"CPU for each of a stream's {len(WORDS):,} pieces", cpu_us_a_piece(gateway, TEXT), "µs")
        row("  with 100 values redacted and put back", cpu_us_a_piece(gateway, CONFIDENTIAL), "µs")
assert b"[REDACTED_" in sent[-1] and not any(b"@example.com" in request for request in sent)

most = limits.getrlimit(limits.RLIMIT_NOFILE)[1]
assert most > 2 * OPEN_STREAMS + 100, f"a process may open only {most} files; raise `ulimit -Hn`"
limits.setrlimit(limits.RLIMIT_NOFILE, (most, most))
with serve(perimeter(model)) as gateway:
    first_piece_ms(gateway, "Tuesday morning")
    before = gateway.resident_mib()
    held = asyncio.run(hold_open(gateway, model))
row(f"Memory with {OPEN_STREAMS:,} streams open", held, "MiB")
row("  for each stream", (held - before) * 1024 / OPEN_STREAMS, "KiB")
