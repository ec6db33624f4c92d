"""Keeps `aedile serve` under a paced, mixed load, and fails if its memory, descriptors or threads grow.

usage: MINUTES=30 run.sh soak

The first sixth of the time is for warming up. The last is compared with the second.
"""

import os
import statistics
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from threading import Event

from harness import ANSWER, DETECTORS, QUICK, Server, aedile, entries, prose, resource, row, serve, stub
from native import RUNS, office, run, settled
from scripted import Model, chat, connected, pieces

SECONDS = 60 * float(os.environ.get("MINUTES", 1 if QUICK else 30))
PERIODS = 6
# The first substrate is down for this long, four times in each period, and the second takes its calls.
OUTAGE_SECONDS = SECONDS / PERIODS / 40
# What each figure's median may gain: a share and a number. Pools of connections and threads come and go.
ALLOWED = {"MiB": (0.05, 2), "descriptors": (0, 16), "threads": (0, 4)}
TEXT = prose(600).strip()
CONFIDENTIAL = f"{TEXT} Write to anna@example.com."


def plain(server: Server) -> None:
    body = {"model": "auto", "messages": [{"role": "user", "content": f"Repeat {TEXT}"}]}
    assert server.call("/v1/chat/completions", body)["choices"][0]["message"]["content"] == TEXT


def translated(server: Server) -> None:
    body = {"model": "auto", "max_tokens": 256, "messages": [{"role": "user", "content": prose(100_000)}]}
    assert server.call("/v1/messages", body)["content"][0]["text"] == ANSWER


def streamed(server: Server, text: str = TEXT) -> None:
    with connected(server) as connection:
        assert "".join(pieces(server, connection, chat(server, f"Repeat {text}"))) == text


def redacted(server: Server) -> None:
    streamed(server, CONFIDENTIAL)


def hung_up(server: Server) -> None:
    with connected(server) as connection:
        begun = "".join(islice(pieces(server, connection, chat(server, f"Slowly {TEXT}")), 2))
        assert begun and TEXT.startswith(begun)


def with_tools(server: Server) -> None:
    view = run(server, "clerk", "Read 3")
    assert (view["answer"], view["toolCalls"]) == (ANSWER, 3), view


def cancelled(server: Server) -> None:
    started = server.call(RUNS, {"agent": "clerk", "message": f"Slowly {TEXT}"})["run"]
    time.sleep(0.05)
    assert server.call(f"/api/v1/runs/{started}/cancel", {})["phase"] == "Cancelled"


def workflow(server: Server) -> None:
    assert run(server, "workflow/fan", "{}")["answer"].count(ANSWER) == 8


def approved(server: Server) -> None:
    waiting = run(server, "clerk", "Write", "Waiting")["run"]
    server.call(f"/api/v1/runs/{waiting}/answer", {"answer": "approve"})
    view = settled(server, waiting)
    assert (view["answer"], view["toolCalls"]) == (ANSWER, 1), view


def browsed(server: Server) -> None:
    for view in server.call("/api/v1/runs?roots=true&limit=50")[:1]:
        assert server.call(f"/api/v1/runs/{view['run']}/story?payloads=true")["moments"]
    for path in ("requests", "fleet", "usage", "organisations"):
        server.call(f"/api/v1/{path}")


PER_SECOND: dict[Callable[[Server], None], float] = {
    plain: 40,
    translated: 2,
    streamed: 5,
    redacted: 3,
    hung_up: 3,
    with_tools: 8,
    cancelled: 1,
    workflow: 1,
    approved: 2,
    browsed: 1,
}


def resources(first: Server, second: Server, absent: Server) -> list[dict[str, object]]:
    def substrate(name: str, server: Server, max_class: str) -> dict[str, object]:
        endpoint = {"baseUrl": f"{server.url}/v1", "model": name}
        return resource("Substrate", name, {"jurisdiction": "eu", "maxClass": max_class, "openai": endpoint})

    placement = [
        {"class": "internal", "allow": ["stub", "second"]},
        {"class": "confidential", "allow": ["absent"], "onUnavailable": "redact"},
    ]
    classification = {"rules": [{"class": "confidential", "detectors": DETECTORS}]}
    step = {"name": "each", "forEach": f"${{{list(range(8))}}}", "agent": "clerk", "message": "Read 1"}
    return [
        *office(first, placement=placement, classification=classification, retention="2m"),
        substrate("second", second, "internal"),
        substrate("absent", absent, "confidential"),
        resource("Workflow", "fan", {"steps": [step]}),
    ]


def sample(server: Server) -> dict[str, float]:
    descriptors, threads = (
        len(list(Path(f"/proc/{server.pid}/{name}").iterdir())) for name in ("fd", "task")
    )
    return {"MiB": server.resident_mib(), "descriptors": descriptors, "threads": threads}


def watch(server: Server, flaky: Model, stop: Event) -> list[dict[str, float]]:
    """The medians of each period. It ends early if the load stops."""
    print(f"{'minutes':>8}", *(f"{name:>12}" for name in (*ALLOWED, "% of a core", "entries")))
    medians, length = [], SECONDS / PERIODS
    for period in range(1, PERIODS + 1):
        samples, start, cpu = [], time.monotonic(), server.cpu_seconds()
        while (elapsed := time.monotonic() - start) < length:
            flaky.is_down = elapsed % (length / 4) < OUTAGE_SECONDS
            samples.append(sample(server))
            if stop.wait(0.2):
                return []
        medians.append({name: statistics.median(taken[name] for taken in samples) for name in ALLOWED})
        figures = [*medians[-1].values(), (server.cpu_seconds() - cpu) / elapsed * 100]
        cells = [f"{figure:12.1f}" for figure in figures]
        print(f"{period * length / 60:8.3g}", *cells, f"{entries(server):12,}", flush=True)
    return medians


def main() -> None:
    first, second, stop, done = Model(), Model(), Event(), Counter[str]()

    def pace(work: Callable[[Server], None]) -> None:
        due = time.monotonic()
        try:
            while not stop.wait(due - time.monotonic()):
                work(server)
                done[work.__name__] += 1
                due = max(due + 1 / PER_SECOND[work], time.monotonic())
        finally:
            stop.set()

    with (
        stub("return 503;", "absent") as absent,
        serve(resources(first, second, absent)) as server,
        ThreadPoolExecutor(len(PER_SECOND)) as pool,
    ):
        loads = pool.map(pace, PER_SECOND)
        try:
            medians = watch(server, first, stop)
        finally:
            stop.set()
        list(loads)
    print("Done:", ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in done.items()))
    print(aedile("verify"))
    grown = []
    for name, (share, number) in ALLOWED.items():
        early, late = medians[1][name], medians[-1][name]
        limit = early * (1 + share) + number
        row("At the end of the soak", late, name, ("early", early), limit=limit)
        grown += [name] * (late > limit)
    # A quick trial ends before the caches are full.
    assert QUICK or not grown, f"these grew: {', '.join(grown)}"


main()
