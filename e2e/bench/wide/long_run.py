"""What a step costs early and late in a run of 500, and a turn early and late in a long chat.

Each request holds the whole transcript, so the CPU grows by the cost of sending it. Storage must not.
"""

import statistics
from itertools import pairwise
from typing import NamedTuple

from harness import ANSWER, prose, row, scaled, serve
from native import office, run, stored_bytes
from scripted import Model

STEPS = scaled(500)
TURNS = scaled(200)
# A few pages more or less are chance.
STORED_GROWTH = 1.25


class Reading(NamedTuple):
    """Taken as a request reaches the model."""

    cpu_seconds: float
    stored_bytes: int
    sent_bytes: int


def report(work: str, readings: list[Reading]) -> None:
    def cpu(part: list[Reading]) -> float:
        return statistics.median(late.cpu_seconds - early.cpu_seconds for early, late in pairwise(part))

    def stored(part: list[Reading]) -> float:
        return (part[-1].stored_bytes - part[0].stored_bytes) / (len(part) - 1) / 1024

    def sent(part: list[Reading]) -> float:
        return statistics.median(reading.sent_bytes for reading in part)

    fifth = len(readings) // 5
    first, last = readings[:fifth], readings[-fifth:]
    row(f"{work}, CPU in the last fifth", cpu(last) * 1e3, "ms", ("first", cpu(first) * 1e3))
    growth = (cpu(last) - cpu(first)) / (sent(last) - sent(first))
    row("  its growth for each KB more that is sent", growth * 1e9, "µs")
    row("  stored", stored(last), "KiB", ("first", stored(first)), limit=stored(first) * STORED_GROWTH)


model, readings = Model(), list[Reading]()
with serve(office(model)) as server:
    model.on_request = lambda body: readings.append(Reading(server.cpu_seconds(), stored_bytes(), len(body)))
    view = run(server, "clerk", f"Read {STEPS - 1}")
    assert (view["answer"], view["steps"], view["toolCalls"]) == (ANSWER, STEPS, STEPS - 1), view
    assert readings[-1].sent_bytes > 1024 * (STEPS - 1)
    report(f"A step of a run of {STEPS}", readings)

    readings.clear()
    last = None
    for _ in range(TURNS):
        last = run(server, "clerk", prose(1024), continues=last)["run"]
    assert readings[-1].sent_bytes > 1024 * TURNS
    report(f"A turn of a chat of {TURNS}", readings)
