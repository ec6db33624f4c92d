"""Runs through the native API, one at a time or in bulk, and what they leave in the ledger."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

from harness import BENCH, Load, Server, perimeter, prose, resource, wrk

RUNS = "/api/v1/namespaces/default/runs"
FILE_BYTES = 1024


def office(model: Server, **policy: object) -> list[dict[str, object]]:
    """The agent `clerk`, which reads /notes freely and needs an approval to write to /drafts."""
    for name in ("notes", "drafts"):
        Path(name).mkdir(exist_ok=True)
    Path("notes/minutes.txt").write_text(prose(FILE_BYTES))
    folders = [
        {
            "name": name,
            "class": "internal",
            "writable": name == "drafts",
            "volume": {"hostPath": {"path": name}},
        }
        for name in ("notes", "drafts")
    ]
    clerk = {
        "mission": "Answer.",
        "tools": ["file_read", "file_write"],
        "folders": [{"name": "notes"}, {"name": "drafts", "write": True}],
        "autonomy": "long",
        "exposed": True,
    }
    rules = {"folders": folders, "tools": {"allow": ["file_*"]}, "exposedMaxClass": "internal", **policy}
    return [*perimeter(model, **rules), resource("Agent", "clerk", clerk)]


def settled(server: Server, run: str) -> Any:  # noqa: ANN401
    """The run, with its answer, once it has ended or parked."""
    seen = 0
    while True:
        view = server.call(f"/api/v1/runs/{run}?payloads=true&seen={seen}&waitMs=60000")
        if view["phase"] not in ("Pending", "Running"):
            return view
        seen = view["revision"]


def run(server: Server, agent: str, message: str, phase: str = "Succeeded", **more: object) -> Any:  # noqa: ANN401
    view = settled(server, server.call(RUNS, {"agent": agent, "message": message, **more})["run"])
    assert view["phase"] == phase, view
    return view


def load(
    server: Server, start: dict[str, object], expected: list[str], connections: int, seconds: int
) -> Load:
    """Counts the runs that were started, waited for, and stopped with these texts in their outcome."""
    texts = ", ".join(f"[[{text}]]" for text in expected)
    script = f"local start, expected = [[{json.dumps(start)}]], {{{texts}}}\n"
    return wrk(server, RUNS, connections, script + (BENCH / "runs.lua").read_text(), seconds)


def park(server: Server, count: int, phase: str, start: dict[str, object]) -> None:
    """Starts at least so many runs, each of which has to stop in that phase."""
    while count > 0:
        count -= load(server, start, [f'"phase":"{phase}"'], 128, seconds=1).done


def stored_bytes() -> int:
    """The pages of the database that are in use, with those that are still in its WAL."""
    with closing(sqlite3.connect("file:state/ledger.db?mode=ro", uri=True)) as database:
        query = "SELECT (page_count - freelist_count) * page_size"
        query += " FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
        return int(database.execute(query).fetchone()[0])
