"""A model server that streams, for the benchmarks that nginx cannot answer. It runs on a thread of theirs.

The first word of the user's last message says what it does:

    Repeat TEXT    says the text, a word in each piece
    Slowly TEXT    the same, with a pause before each
    Hold TEXT      the same, but stops after the first word until `release`
    Read N         calls file_read N times, one after another, and then says ANSWER
    Write          calls file_write once, and then says ANSWER
"""

import asyncio
import http.client
import json
import os
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

from harness import ANSWER, Server, completion

PAUSE_SECONDS = 0.02
STREAM_HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
WHOLE = b"HTTP/1.1 %d -\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n%b"


def whole(status: int, body: object) -> bytes:
    text = json.dumps(body).encode()
    return WHOLE % (status, len(text), text)


def event(data: str) -> bytes:
    text = f"data: {data}\n\n".encode()
    return b"%x\r\n%b\r\n" % (len(text), text)


def delta(content: dict[str, object], finish: str | None = None) -> bytes:
    choice = {"index": 0, "delta": content, "finish_reason": finish}
    head = {"id": "a", "object": "chat.completion.chunk", "created": 1, "model": "stub"}
    return event(json.dumps({**head, "choices": [choice]}))


def next_call(verb: str, rest: str, results: int) -> dict[str, object] | None:
    if verb == "Read" and results < int(rest):
        name, arguments = "file_read", {"path": "/notes/minutes.txt"}
    elif verb == "Write" and results == 0:
        name, arguments = "file_write", {"path": "/drafts/draft.txt", "content": ANSWER}
    else:
        return None
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"index": 0, "id": f"call{results}", "type": "function", "function": function}


class Model(Server):
    def __init__(self) -> None:
        self.is_down = False
        self.on_request: Callable[[bytes], object] = lambda _: None
        self._released = asyncio.Event()
        self._loop = asyncio.new_event_loop()
        listening = asyncio.start_server(self._converse, "127.0.0.1", 0, backlog=4096)
        self._server = self._loop.run_until_complete(listening)
        super().__init__(os.getpid(), f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}")
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    def release(self) -> None:
        self._loop.call_soon_threadsafe(self._released.set)

    async def _converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                length = re.search(rb"(?i)content-length: (\d+)", await reader.readuntil(b"\r\n\r\n"))
                body = await reader.readexactly(int(length[1])) if length else b""
                if self.is_down:
                    writer.write(whole(503, {"error": {"message": "The server is down."}}))
                elif body:
                    self.on_request(body)
                    await self._answer(json.loads(body), writer)
                else:
                    writer.write(whole(200, {"data": []}))

    async def _answer(self, request: dict[str, Any], writer: asyncio.StreamWriter) -> None:
        roles = [message["role"] for message in reversed(request["messages"])]
        since = roles.index("user")
        verb, _, rest = request["messages"][-1 - since]["content"].partition(" ")
        call = next_call(verb, rest, roles[:since].count("tool"))
        text = "" if call else rest if verb in ("Repeat", "Slowly", "Hold") else ANSWER
        if not request.get("stream"):
            return writer.write(whole(200, completion({"content": text})))
        writer.write(STREAM_HEAD)
        for word in re.findall(r"\S+\s*", text):
            if verb == "Slowly":
                await asyncio.sleep(PAUSE_SECONDS)
            writer.write(delta({"content": word}))
            await writer.drain()
            if verb == "Hold":
                await self._released.wait()
        last = delta({"tool_calls": [call]}, "tool_calls") if call else delta({}, "stop")
        writer.write(last + event("[DONE]") + b"0\r\n\r\n")


def chat(server: Server, prompt: str, **more: object) -> bytes:
    """The body of a request for a streamed answer."""
    messages = [{"role": "user", "content": prompt}]
    return json.dumps({"model": server.model, "messages": messages, "stream": True, **more}).encode()


@contextmanager
def connected(server: Server) -> Iterator[http.client.HTTPConnection]:
    with closing(http.client.HTTPConnection(server.url.removeprefix("http://"), timeout=120)) as connection:
        yield connection


def events(server: Server, connection: http.client.HTTPConnection, path: str, body: bytes) -> Iterator[Any]:
    """The data of each server-sent event of an answer, as it comes."""
    connection.request(
        "POST", path, body, {**server.headers, "Accept": "application/json, text/event-stream"}
    )
    answer = connection.getresponse()
    assert answer.status == 200, f"{answer.status} {answer.read()!r}"
    yield from (json.loads(line[6:]) for line in answer if line.startswith(b"data: {"))


def pieces(server: Server, connection: http.client.HTTPConnection, body: bytes) -> Iterator[str]:
    """The text of a streamed chat completion."""
    for chunk in events(server, connection, "/v1/chat/completions", body):
        yield from filter(None, (choice["delta"].get("content") for choice in chunk["choices"]))
