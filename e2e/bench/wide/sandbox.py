"""A workflow's step that runs a command in the sandbox, beside one that starts no process, and bash alone."""

from harness import Server, median_seconds, output, resource, row, scaled, serve, stub
from native import office, run

STEPS = scaled(100)
COMMAND = "echo Tuesday"


def workflow(name: str, tool: str, **arguments: str) -> dict[str, object]:
    each = {"forEach": f"${{{list(range(STEPS))}}}", "parallelism": 1}
    step = {"name": "it", "tool": tool, "arguments": arguments, **each}
    return resource("Workflow", name, {"folders": [{"name": "notes"}], "steps": [step]})


def step_ms(server: Server, name: str, expected: str) -> float:
    def once() -> None:
        answer = run(server, f"workflow/{name}", "{}")["answer"]
        assert answer.count(expected) == STEPS, answer

    return median_seconds(once, 3) / STEPS * 1e3


with stub() as model:
    resources = office(model, tools={"allow": ["file_*", "bash_executor"], "commands": ["echo *"]})
    resources += [workflow("list", "file_list"), workflow("shell", "bash_executor", command=COMMAND)]
    with serve(resources) as server:
        listing, confined = step_ms(server, "list", "minutes.txt"), step_ms(server, "shell", "Tuesday")
bare = median_seconds(lambda: output("/bin/bash", "--norc", "-c", COMMAND), STEPS) * 1e3
row("A step that runs a command in the sandbox", confined, "ms")
row("  beyond a step that lists a folder", confined - listing, "ms", ("bash alone", bare))
