"""What `aedile package build` and a node run: `describe`, `tool` or `workflow`, on the module `main`.

The package is the working directory. Further arguments are folders of unpacked wheels.

A tool or workflow reads `{name, arguments, namespace, agent}`. Each line that it writes is a turn,
`{calls, steps}`, which the node answers with the outcome of one call. The last has `end` too.
"""

import importlib
import inspect
import json
import os
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ._channel import Channel
from ._context import Context, ToolContext
from ._declare import Declared, Kind, declarations, manifest


def _declared(kind: Kind, name: str) -> Declared:
    found = declarations(importlib.import_module("main"))[kind].get(name)
    if found is None:
        raise LookupError(f"the manifest has {name}, and main.py has not; build the package again")
    return found


def _tool(channel: Channel) -> dict[str, object]:
    start = channel.receive()

    def run() -> Any:
        ctx = ToolContext(start["namespace"], start["agent"])
        result = _declared("tools", start["name"]).call(ctx, start["arguments"])
        if inspect.iscoroutine(result):
            # Importing it takes longer than most tools do.
            import asyncio

            return asyncio.run(result)
        return result

    return _end(run)


def _workflow(channel: Channel) -> dict[str, object]:
    from ._loop import Loop

    start, loop = channel.receive(), Loop(channel)

    def run() -> Any:
        declared = _declared("workflows", start["name"])
        return loop.run_until_complete(declared.call(Context(loop, declared.steps), start["arguments"]))

    return _end(run) | loop.take_turn()


def _end(run: Callable[[], object]) -> dict[str, object]:
    try:
        return {"end": {"output": json.loads(json.dumps(run(), allow_nan=False))}}
    except BaseException as error:
        return {"end": {"error": _explain(error)}}


def _explain(error: BaseException) -> str:
    """The error, and where in the package's own code it was raised."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    text, root = f"{type(error).__name__}: {error}", Path.cwd()
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if Path(frame.filename).is_relative_to(root):
            return f"{text} ({Path(frame.filename).relative_to(root)}, line {frame.lineno})"
    return text


def _describe(_: Channel) -> dict[str, object]:
    return _end(lambda: manifest(importlib.import_module("main")))


def main() -> None:
    channel = Channel()
    sys.path.insert(0, str(Path.cwd()))
    sys.path.extend(sys.argv[2:])
    channel.send({"describe": _describe, "tool": _tool, "workflow": _workflow}[sys.argv[1]](channel))
    sys.stderr.flush()
    # Threads and tasks that the package left running are not waited for.
    os._exit(0)


if __name__ == "__main__":
    main()
