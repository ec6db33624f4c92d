"""Requests a second, latency, CPU and memory of each gateway. gateway.sh installs what this needs.

aedile runs as shipped: every built-in detector on, a bearer token, and each decision signed and on disk
before the request is sent on. The others classify and record nothing. `stub` is the upstream alone.
The state folder is under TMPDIR, which should be on the disk that is to be measured.
"""

import argparse
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

ANSWER = "The meeting is on Tuesday."
PROSE = "The committee met to review the plan, and Anna asked for comments on 3 drawings by the end of May. "
DETECTORS = "iban payment-card email phone private-key api-token it-fiscal-code fr-nir us-ssn"
WRK_SCRIPT = """
wrk.method, wrk.body = "POST", io.open("body.json"):read("*a")
function done(all, latency)
  local e = all.errors
  print(all.requests, all.duration, latency:percentile(50), latency:percentile(99),
    e.connect + e.read + e.write + e.status + e.timeout)
end
"""
# The wheel holds the Rust gateway, and starts it on a port of its choice for whatever client it is given.
TENSORZERO = """
import signal, types, tensorzero
client = tensorzero.patch_openai_client(types.SimpleNamespace(), config_file="t0.toml", async_setup=False)
print(client.base_url, flush=True)
signal.pause()
"""


@dataclass
class Gateway:
    pid: int
    url: str
    model: str = "stub"
    token: str = "unchecked"


@contextmanager
def started(*words: str) -> Iterator[subprocess.Popen[str]]:
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def nginx(name: str, location: str, upstream: str = "") -> Iterator[Gateway]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    kinds = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
    scratch = " ".join(f"{kind}_temp_path {name};" for kind in kinds)
    Path(f"{name}.conf").write_text(
        f"daemon off; master_process off; pid {name}.pid; events {{ worker_connections 16384; }}"
        f"http {{ access_log off; keepalive_requests 1000000000; client_max_body_size 0; {scratch} {upstream}"
        f"server {{ listen 127.0.0.1:{port}; location / {{ {location} }} }} }}"
    )
    with started("nginx", "-e", "stderr", "-p", str(Path.cwd()), "-c", f"{name}.conf") as process:
        while process.poll() is None:
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.01)
        yield Gateway(process.pid, f"http://127.0.0.1:{port}/v1")


@contextmanager
def tensorzero(stub: Gateway) -> Iterator[Gateway]:
    Path("t0.toml").write_text(
        "[gateway]\ndisable_pseudonymous_usage_analytics = true\nobservability.enabled = false\n"
        '[models.stub]\nrouting = ["stub"]\n[models.stub.providers.stub]\n'
        f'type = "openai"\napi_base = "{stub.url}/"\nmodel_name = "stub"\napi_key_location = "none"\n'
    )
    with started(sys.executable, "-Wignore", "-c", TENSORZERO) as process:
        url = next(line for line in process.stdout or () if line.startswith("http"))
        yield Gateway(process.pid, url.strip().rstrip("/"), "tensorzero::model_name::stub")


@contextmanager
def aedile(binary: Path, stub: Gateway) -> Iterator[Gateway]:
    endpoint = {"baseUrl": stub.url, "model": "stub"}
    specs = {
        "Substrate": {"jurisdiction": "on-prem", "maxClass": "restricted", "openai": endpoint},
        "Policy": {
            "namespaceSelector": {},
            "classification": {"rules": [{"class": "restricted", "detectors": DETECTORS.split()}]},
            "placement": [{"class": "restricted", "allow": ["stub"]}],
        },
    }
    head = {"apiVersion": "aedile.dev/v1alpha1", "metadata": {"name": "stub"}}
    objects = [json.dumps({**head, "kind": kind, "spec": spec}) for kind, spec in specs.items()]
    Path("aedile.yaml").write_text("\n---\n".join(objects))
    words = ["serve", "-f", "aedile.yaml", "--state", "state", "--listen", "127.0.0.1:0", "--json"]
    with started(str(binary), *words) as process:
        url = json.loads(next(iter(process.stdout or ())))["url"]
        yield Gateway(process.pid, f"{url}/v1", "auto", Path("state/token").read_text())


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def resident_mib(pid: int) -> float:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20


def measure(name: str, gateway: Gateway, options: argparse.Namespace) -> None:
    def body(text: str) -> str:
        return json.dumps({"model": gateway.model, "messages": [{"role": "user", "content": text}]})

    def wrk(connections: int, seconds: int) -> list[int]:
        words = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "10s", "-s", "post.lua", url]
        words += [word for header in headers.items() for word in ("-H", ": ".join(header))]
        said = subprocess.run(words, check=True, capture_output=True, text=True).stdout
        return [int(figure) for figure in said.splitlines()[-1].split()]

    payload = body((PROSE * (options.bytes // len(PROSE) + 1))[: options.bytes - len(body(""))])
    Path("body.json").write_text(payload)
    url = f"{gateway.url}/chat/completions"
    headers = {"Content-Type": "application/json", "Authorization": f"Bearer {gateway.token}"}
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(urllib.request.Request(url, payload.encode(), headers)) as answer:
        assert json.load(answer)["choices"][0]["message"]["content"] == ANSWER
    idle = resident_mib(gateway.pid)
    wrk(8, max(1, options.seconds // 3))
    for connections in options.connections:
        before = cpu_seconds(gateway.pid)
        requests, microseconds, median, p99, errors = wrk(connections, options.seconds)
        cpu = (cpu_seconds(gateway.pid) - before) / max(requests, 1)
        print(
            f"{name:<11}{connections:>12}{requests / microseconds * 1e6:>12.0f}{median / 1e3:>9.3f}"
            f"{p99 / 1e3:>9.3f}{cpu * 1e6:>9.0f}{idle:>10.0f}{resident_mib(gateway.pid):>11.0f}{errors:>8}",
            flush=True,
        )


def commit_milliseconds() -> float:
    """The floor under aedile's latency: the median time to put 4 KiB on this disk."""
    times = []
    with Path("commit").open("wb", buffering=0) as file:
        for _ in range(501):
            start = time.perf_counter()
            file.write(bytes(4096))
            os.fsync(file.fileno())
            times.append(time.perf_counter() - start)
    return sorted(times)[250] * 1e3


def main() -> None:
    names = ["stub", "nginx", "tensorzero", "aedile"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("aedile", type=lambda path: Path(path).resolve())
    parser.add_argument("--seconds", type=int, default=10)
    parser.add_argument("--bytes", type=int, default=1024)
    parser.add_argument("--connections", type=int, nargs="+", default=[1, 32])
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    options = parser.parse_args()

    choice = {"index": 0, "message": {"role": "assistant", "content": ANSWER}, "finish_reason": "stop"}
    usage = {"prompt_tokens": 200, "completion_tokens": 7, "total_tokens": 207}
    reply = {"id": "a", "object": "chat.completion", "created": 1, "model": "stub", "choices": [choice]}
    answer = f"default_type application/json; return 200 '{json.dumps({**reply, 'usage': usage})}';"
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        Path("post.lua").write_text(WRK_SCRIPT)
        print(f"A write and fsync take {commit_milliseconds():.3f} ms; the load is {os.getloadavg()[0]:.1f}.")
        print("gateway     connections  requests/s   p50 ms   p99 ms   CPU µs  idle MiB  after MiB  errors")
        with nginx("stub", answer) as stub:
            address = stub.url.split("/")[2]
            kept = f"upstream stub {{ server {address}; keepalive 64; keepalive_requests 1000000; }}"
            passed = 'proxy_pass http://stub; proxy_http_version 1.1; proxy_set_header Connection "";'
            others = {
                "nginx": nginx("proxy", passed, kept),
                "tensorzero": tensorzero(stub),
                "aedile": aedile(options.aedile, stub),
            }
            for name in options.only:
                with others.get(name) or nullcontext(stub) as gateway:
                    measure(name, gateway, options)


main()
