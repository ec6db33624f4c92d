"""A prompt of 1 MB: through the gateway in either format, and as the message of a run."""

import json
from pathlib import Path

import peers
from harness import (
    ANSWER,
    SECONDS,
    Server,
    chat_load,
    median_seconds,
    perimeter,
    prose,
    resource,
    row,
    serve,
    stub,
    wrk,
)
from native import run

BYTES = 1_000_000
LOAD_SECONDS = max(1, SECONDS // 3)
PROMPT = prose(BYTES)


def translated_ms(server: Server) -> float:
    body = {"model": "auto", "max_tokens": 64, "messages": [{"role": "user", "content": PROMPT}]}
    assert server.call("/v1/messages", body)["content"][0]["text"] == ANSWER
    Path("body.json").write_text(json.dumps(body))
    script = 'wrk.method, wrk.body = "POST", io.open("body.json"):read("*a")'
    return wrk(server, "/v1/messages", 1, script, LOAD_SECONDS).median_ms


def ask(server: Server, message: str, class_: str) -> None:
    view = run(server, "clerk", message)
    assert (view["answer"], view["class"]) == (ANSWER, class_), view


with stub() as model:
    with peers.tensorzero(model) as gateway:
        theirs = chat_load(gateway, 1, BYTES, LOAD_SECONDS)
    with serve([*perimeter(model), resource("Agent", "clerk", {"mission": "Answer."})]) as gateway:
        ours = chat_load(gateway, 1, BYTES, LOAD_SECONDS)
        row("A prompt of 1 MB through the gateway", ours.median_ms, "ms", ("TensorZero", theirs.median_ms))
        row("  translated to the other format", translated_ms(gateway), "ms")
        ending_in_an_address = f"{PROMPT} Write to anna@example.com."
        seconds = median_seconds(lambda: ask(gateway, ending_in_an_address, "restricted"), 20)
        row("  as a run's message, which is stored", seconds * 1e3, "ms")
