"""Starts the peers, each in its own virtual environment. The other files here are what runs in those."""

import json
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from harness import CACHE, Server, nginx, output, started


def program(peer: str) -> list[str | Path]:
    return [CACHE / peer / "bin/python", "-Wignore", Path(__file__).with_name(f"with_{peer}.py")]


def measure(peer: str, *words: str) -> dict[str, float]:
    """The figures that a peer's program prints. Its home is the scratch folder."""
    return dict(json.loads(output(*program(peer), *words, env={"HOME": str(Path.cwd())}).splitlines()[-1]))


@contextmanager
def tensorzero(model: Server) -> Iterator[Server]:
    with started(*program("tensorzero"), model.url) as process:
        url = next(line for line in process.stdout or () if line.startswith("http"))
        yield Server(process.pid, url.rpartition("/v1")[0], model="tensorzero::model_name::stub")


def proxy(model: Server) -> AbstractContextManager[Server]:
    """nginx, passing bytes on over connections that it keeps."""
    address = model.url.removeprefix("http://")
    kept = f"upstream stub {{ server {address}; keepalive 64; keepalive_requests 1000000; }}"
    passed = 'proxy_pass http://stub; proxy_http_version 1.1; proxy_set_header Connection "";'
    return nginx("proxy", passed, kept)
