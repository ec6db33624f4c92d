"""The resident memory of a gateway that has answered one call, and again after a burst of them."""

import time

import peers
from harness import ANSWER, Server, chat_load, perimeter, row, serve, stub

REST_SECONDS = 3


def idle_and_after_load(gateway: Server) -> tuple[float, float]:
    body = {"model": gateway.model, "messages": [{"role": "user", "content": "When is the meeting?"}]}
    assert gateway.call("/v1/chat/completions", body)["choices"][0]["message"]["content"] == ANSWER
    time.sleep(REST_SECONDS)
    idle = gateway.resident_mib()
    chat_load(gateway, 32, seconds=2)
    time.sleep(REST_SECONDS)
    return idle, gateway.resident_mib()


with stub() as model:
    with peers.tensorzero(model) as gateway:
        theirs = idle_and_after_load(gateway)
    with serve(perimeter(model)) as gateway:
        ours = idle_and_after_load(gateway)

row("Idle memory of aedile serve", ours[0], "MiB", ("TensorZero", theirs[0]), times=2)
row("  at rest after load", ours[1], "MiB", ("TensorZero", theirs[1]))
