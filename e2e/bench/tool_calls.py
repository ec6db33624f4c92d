"""Counts the valid tool calls that the demo's model makes through aedile, with and without constraints.

Usage: python3 e2e/bench/tool_calls.py AEDILE [TASKS], after e2e/model/install.sh.

A call is valid if the gate allows it: it names a tool that the agent has, and its arguments fit.
"""

import itertools
import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "aedile"
MOST_TOKENS = 64
AT_ONCE = 8
VALID, REPAIRED, INVALID, PROSE = OUTCOMES = ("valid", "valid on repair", "invalid", "no call")
RIGHT = "right tool"
NAMES = [
    "contract",
    "invoices",
    "minutes",
    "budget",
    "offer",
    "lease",
    "payroll",
    "audit",
    "tender",
    "claims",
]
WORDINGS = {
    "file_read": ["Read {}.txt", "Open {}.md", "What is in {}.txt?", "Show me {}.csv", "Summarise {}.txt"],
    "file_list": ["List {}", "What is in the folder {}?", "Show the files under {}", "ls {}", "Browse {}/"],
    "file_grep": ["Search for {}", "Which files mention {}?", "Find the word {}", "grep {}", "Look for '{}'"],
    "file_write": [
        "Write hello to {}.txt",
        "Create {}.md with the text done",
        'Save "paid" in {}.txt',
        "Make a file {}.txt that says 42",
        "Put the word draft into {}.md",
    ],
}


def tasks() -> Iterator[tuple[str, str]]:
    for name, wording, tool in itertools.product(NAMES, range(5), WORDINGS):
        yield tool, WORDINGS[tool][wording].format(name)


def post(url: str, body: object, field: str) -> str:
    request = urllib.request.Request(url, json.dumps(body).encode(), {"content-type": "application/json"})
    with urllib.request.urlopen(request) as response:
        return str(json.load(response)[field])


@contextmanager
def llama_server() -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    model = CACHE / "model/smollm2-135m-q8_0.gguf"
    options = f"--host 127.0.0.1 --port {port} -t 1 -c {2048 * AT_ONCE} -np {AT_ONCE} --offline".split()
    command = [str(CACHE / "llama/bin/llama-server"), "-m", str(model), *options]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/health"):
                    break
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()


def without_grammar(llama: str) -> str:
    """llama-server holds every tool call to a grammar. This serves the same prompt with none."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.reply({})

        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["content-length"])))
            prompt = post(f"{llama}/apply-template", request, "prompt")
            settings = {"prompt": prompt, "temperature": 0, "n_predict": MOST_TOKENS}
            text = post(f"{llama}/completion", settings, "content")
            message: dict[str, object] = {"content": text}
            if call := re.search(r'{"name": "(.*?)", "arguments": (.*)}\s*</tool_call>', text, re.DOTALL):
                message = {"tool_calls": [{"id": "1", "function": {"name": call[1], "arguments": call[2]}}]}
            self.reply({"choices": [{"message": message, "finish_reason": "stop"}]})

        def reply(self, body: object) -> None:
            self.send_response(200)
            self.send_header("content-type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def log_message(self, *_: object) -> None:
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


def manifests(url: str, capabilities: list[str]) -> str:
    endpoint = {"baseUrl": url, "model": "smol"}
    folder = {"name": "files", "writable": True, "volume": {"hostPath": {"path": "files"}}}
    policy = {
        "namespaceSelector": {},
        "folders": [folder],
        "placement": [{"class": "restricted", "allow": ["model"]}],
        "tools": {"allow": list(WORDINGS)},
    }
    agent = {
        "mission": "You work with files.",
        "model": {"temperature": 0, "maxTokens": MOST_TOKENS},
        "tools": list(WORDINGS),
        "folders": [{"name": "files", "write": True}],
        "consents": ["write"],
    }
    substrate = {"jurisdiction": "here", "maxClass": "restricted", "capabilities": capabilities}
    objects = [
        ("Substrate", "model", {**substrate, "openai": endpoint}),
        ("Policy", "bench", policy),
        ("Agent", "once", {**agent, "budget": {"steps": 1}}),
        ("Agent", "twice", {**agent, "budget": {"steps": 2}}),
    ]
    return "\n---\n".join(
        json.dumps(
            {"apiVersion": "aedile.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec}
        )
        for kind, name, spec in objects
    )


def measure(aedile: Path, url: str, capabilities: list[str], count: int) -> Counter[str]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "files").mkdir()
        Path(folder, "all.yaml").write_text(manifests(url, capabilities))

        def called(agent: str, message: str) -> str | None:
            """The tool that was allowed, PROSE if the model tried no call, or None."""
            command = [str(aedile), "--state", "state", "-f", "all.yaml", "--json", "run", agent, message]
            ran = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, check=False)
            # Most runs end by spending their budget. One that is held says nothing of the model.
            if ran.returncode not in (0, 3):
                sys.exit(f"aedile exited with {ran.returncode}: {ran.stdout.decode()}")
            steps = json.loads(ran.stdout)["steps"]
            if ran.returncode == 0 and len(steps) == 1:
                return PROSE
            return next((step["tool"] for step in steps if step["outcome"] == "allowed"), None)

        def outcomes(task: tuple[str, str]) -> list[str]:
            wanted, message = task
            if tool := called("once", message):
                outcome = PROSE if tool == PROSE else VALID
            else:
                tool = called("twice", message)
                outcome = REPAIRED if tool in WORDINGS else INVALID
            return [outcome, RIGHT] if tool == wanted else [outcome]

        with ThreadPoolExecutor(AT_ONCE) as pool:
            return Counter(itertools.chain(*pool.map(outcomes, itertools.islice(tasks(), count))))


def main() -> None:
    aedile, count = Path(sys.argv[1]).resolve(), min(200, int(sys.argv[2])) if len(sys.argv) > 2 else 200
    columns = (*OUTCOMES, RIGHT)
    print(f"of {count}".ljust(20), *columns, sep="  ")
    with llama_server() as llama:
        for name, url, capabilities in [
            ("without constraints", without_grammar(llama), ["tools"]),
            ("with constraints", llama, ["tools", "jsonSchema"]),
        ]:
            counts = measure(aedile, url, capabilities, count)
            figures = (str(counts[column]).rjust(len(column)) for column in columns)
            print(name.ljust(20), *figures, sep="  ", flush=True)


if __name__ == "__main__":
    main()
