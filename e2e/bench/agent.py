"""An agent whose every run is model, tool, model, and a load of its runs through the native API."""

import json
from contextlib import AbstractContextManager
from pathlib import Path

import native
from harness import (
    ANSWER,
    SECONDS,
    Load,
    Server,
    completion,
    perimeter,
    prose,
    resource,
    returning,
    stub,
)

NAME = "clerk"
QUESTION = "When is the meeting?"
FILE_BYTES = 1024


def model() -> AbstractContextManager[Server]:
    """Asks for the file while a request is under 1,300 bytes, which is too short to hold it."""
    read = {"name": "file_read", "arguments": json.dumps({"path": "minutes.txt"})}
    call = completion({"tool_calls": [{"id": "1", "type": "function", "function": read}]}, "tool_calls")
    return stub(f'if ($content_length ~ "^(1[0-2]|[0-9])[0-9][0-9]$") {{ {returning(call)} }}', "agent")


def resources(server: Server) -> list[dict[str, object]]:
    Path("notes").mkdir(exist_ok=True)
    Path("notes/minutes.txt").write_text(prose(FILE_BYTES))
    folder = {"name": "notes", "class": "internal", "volume": {"hostPath": {"path": "notes"}}}
    agent = {"mission": "Answer.", "tools": ["file_read"], "folders": [{"name": "notes"}], "exposed": True}
    policy = perimeter(server, folders=[folder], tools={"allow": ["file_read"]}, exposedMaxClass="internal")
    return [*policy, resource("Agent", NAME, agent)]


def load(server: Server, connections: int, seconds: int = SECONDS) -> Load:
    """Counts the runs that were started, waited for, and ended with the answer after one tool call."""
    expected = [ANSWER, '"toolCalls":1,', '"class":"internal"']
    return native.load(server, {"agent": NAME, "message": QUESTION}, expected, connections, seconds)
