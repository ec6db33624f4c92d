"""A workflow's step in a chain and in a fan-out. Each is a whole child run, with one model call."""

from harness import ANSWER, Server, median_seconds, resource, row, scaled, serve, stub
from native import RUNS, office

CHAIN = scaled(250)
FAN = scaled(10_000)
ASK = {"agent": "clerk", "message": "When is the meeting?"}


def workflow(name: str, *steps: object) -> dict[str, object]:
    return resource("Workflow", name, {"folders": [{"name": "notes"}], "steps": steps, "exposed": True})


def seconds_a_step(server: Server, name: str, steps: int) -> float:
    def once() -> None:
        run = server.call(RUNS, {"agent": f"workflow/{name}", "message": "{}"})["run"]
        view = server.call(f"/api/v1/runs/{run}/outcome?waitMs=60000")
        assert ANSWER in view["answer"] and view["spent"]["steps"] == steps, view["spent"]

    return median_seconds(once, 3) / steps


links = [{"name": f"s{at}", "needs": [f"s{at - 1}"] if at else [], **ASK} for at in range(CHAIN)]
each = {"name": "each", "forEach": list(range(FAN)), "parallelism": 256, **ASK}
with stub() as model, serve([*office(model), workflow("chain", *links), workflow("fan", each)]) as server:
    row(f"A step in a chain of {CHAIN}", seconds_a_step(server, "chain", CHAIN) * 1e3, "ms", limit=2)
    row(f"A fan-out of {FAN:,}, 256 at once", 1 / seconds_a_step(server, "fan", FAN), "steps/s")
