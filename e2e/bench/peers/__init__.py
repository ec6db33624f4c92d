"""Starts the peers, each in its own virtual environment. The other files here are what runs in those."""

import json
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from harness import ANSWER, CACHE, Server, nginx, output, returning, started

ANNONA = CACHE / "annona/bin/annona"


def program(peer: str) -> list[str | Path]:
    return [CACHE / peer / "bin/python", "-Wignore", Path(__file__).with_name(f"with_{peer}.py")]


def at_home(*words: str | Path) -> str:
    """Runs a peer with the scratch folder as its home."""
    return output(*words, env={"HOME": str(Path.cwd())})


def measure(peer: str, *words: object) -> dict[str, float]:
    """The seconds, `wall` and `cpu`, that a peer's program reports."""
    return dict(json.loads(at_home(*program(peer), *map(str, words)).splitlines()[-1]))


@contextmanager
def annona_set_up() -> Iterator[None]:
    """Has Annona write its default policy, with four patterns, for a stand-in for Ollama."""
    tags = returning({"models": [{"name": "stub"}]})
    answer = returning({"message": {"role": "assistant", "content": ANSWER}, "done": True})
    with nginx("ollama", f"if ($uri = /api/tags) {{ {tags} }} {answer}") as model:
        at_home(ANNONA, "setup", "--yes", "--endpoint", model.url, "--model", "stub")
        yield


def annona(*words: object) -> dict[str, float]:
    with annona_set_up():
        return measure("annona", *words)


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
