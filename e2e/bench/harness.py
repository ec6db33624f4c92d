"""What the benchmarks share: a model server that costs next to nothing, aedile, load, and the table.

A benchmark is a script in core/ or wide/. run.sh starts it in an empty folder, which it then removes. It
asserts that the work was really done and calls `row` for each figure; core/memory.py is the shortest.
"""

import json
import os
import socket
import statistics
import subprocess
import time
import urllib.request
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

BENCH = Path(__file__).resolve().parent
ROOT = BENCH.parent.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "aedile"
AEDILE = os.environ["AEDILE_BINARY"]
QUICK = bool(os.environ.get("QUICK"))
SECONDS = 1 if QUICK else 10

ANSWER = "The meeting is on Tuesday."
PROSE = (
    "The committee met on Tuesday to review the plan for the new library. Most members "
    "agreed that the reading room should face the garden, although a few worried about "
    "the cost of heating it in winter. After lunch, Anna presented 3 drawings and asked "
    "for comments by the end of May.\n"
)
DETECTORS = [
    *("iban", "payment-card", "email", "phone", "private-key", "api-token", "it-fiscal-code"),
    *("fr-nir", "de-tax-id", "es-dni", "nl-bsn", "gb-nino", "gb-nhs", "us-ssn"),
]
LOOPBACK = "127.0.0.1"
COLUMNS = "{:<58}{:>18}{:>22}{:>9}{:>10}  {}"


def prose(size: int) -> str:
    return (PROSE * (size // len(PROSE) + 1))[:size]


def scaled(size: int) -> int:
    return max(1, size // 10) if QUICK else size


def heading() -> None:
    trial = " This is a quick trial." if QUICK else ""
    print(f"{os.cpu_count()} cores, with a load of {os.getloadavg()[0]:.1f}.{trial}")
    print(COLUMNS.format("work", "aedile", "peer", "ratio", "target", "").rstrip())


def row(
    work: str,
    figure: float,
    unit: str,
    peer: tuple[str, float] | None = None,
    *,
    times: float | None = None,
    limit: float | None = None,
) -> None:
    """Prints a line of the table. More is better if the unit ends in `/s`, and otherwise less is.

    The ratio is how many times better aedile is. The target is a ratio (`times`) or a figure (`limit`).
    """

    def number(value: float) -> str:
        return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"

    def advantage(over: float) -> float:
        better, worse = (figure, over) if unit.endswith("/s") else (over, figure)
        return better / worse if worse > 0 else float("inf")

    target = verdict = ""
    if peer and times is not None:
        target, verdict = f"{times:g}x", "met" if advantage(peer[1]) >= times else "missed"
    elif limit is not None:
        target, verdict = number(limit), "met" if advantage(limit) >= 1 else "missed"
    theirs, ratio = (f"{peer[0]} {number(peer[1])}", f"{number(advantage(peer[1]))}x") if peer else ("", "")
    print(
        COLUMNS.format(work, f"{number(figure)} {unit}", theirs, ratio, target, verdict).rstrip(), flush=True
    )


def median_seconds(work: Callable[[], object], rounds: int) -> float:
    def once() -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    return statistics.median(once() for _ in range(rounds))


@dataclass
class Server:
    pid: int
    url: str
    token: str = "unchecked"
    model: str = "stub"

    @property
    def headers(self) -> dict[str, str]:
        return {"Content-Type": "application/json", "Authorization": f"Bearer {self.token}"}

    def call(self, path: str, body: object = None) -> Any:  # noqa: ANN401
        """GETs JSON, or POSTs it if there is a body."""
        data = None if body is None else json.dumps(body).encode()
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(urllib.request.Request(self.url + path, data, self.headers)) as answer:
            return json.load(answer)

    def cpu_seconds(self) -> float:
        """User and system time of all its threads."""
        # The id that clock_getcpuclockid gives. /proc counts only in hundredths of a second.
        return time.clock_gettime(~self.pid << 3 | 2)

    def resident_mib(self) -> float:
        pages = int(Path(f"/proc/{self.pid}/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGE_SIZE") / 2**20


@contextmanager
def started(*words: str | Path) -> Iterator[subprocess.Popen[str]]:
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()


def output(*words: str | Path, env: Mapping[str, str] | None = None) -> str:
    """What a command prints. It has to succeed."""
    ran = subprocess.run(words, capture_output=True, text=True, env={**os.environ, **(env or {})})
    assert ran.returncode == 0, f"{words} exited with {ran.returncode}:\n{ran.stdout}{ran.stderr}"
    return ran.stdout


@dataclass
class Timed:
    output: str
    seconds: float
    peak_mib: float
    """Of its largest process, and no less than the benchmark's own."""


def timed(*words: str | Path) -> Timed:
    """Runs a command, which has to succeed."""
    start = time.perf_counter()
    with (
        Path("stderr").open("w") as errors,
        subprocess.Popen(words, stdout=subprocess.PIPE, stderr=errors, text=True) as process,
    ):
        said = process.stdout.read() if process.stdout else ""
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, f"{words} failed:\n{said[-1000:]}{Path('stderr').read_text()}"
    return Timed(said, time.perf_counter() - start, usage.ru_maxrss / 1024)


@contextmanager
def nginx(name: str, location: str, upstream: str = "", host: str = LOOPBACK) -> Iterator[Server]:
    with socket.create_server((host, 0)) as free:
        port = free.getsockname()[1]
    kinds = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
    scratch = " ".join(f"{kind}_temp_path {name}.tmp;" for kind in kinds)
    Path(f"{name}.conf").write_text(
        f"daemon off; master_process off; pid {name}.pid; events {{ worker_connections 16384; }}"
        f"http {{ access_log off; keepalive_requests 1000000000; client_max_body_size 0; {scratch} {upstream}"
        f"default_type application/json; server {{ listen {host}:{port}; location / {{ {location} }} }} }}"
    )
    program = CACHE / "load/usr/sbin/nginx"
    with started(program, "-e", "stderr", "-p", Path.cwd(), "-c", f"{name}.conf") as process:
        while process.poll() is None:
            with suppress(OSError), socket.create_connection((host, port)):
                break
            time.sleep(0.01)
        assert process.poll() is None, "nginx did not start"
        yield Server(process.pid, f"http://{host}:{port}")


def returning(body: object) -> str:
    """The nginx directive that answers with this JSON."""
    return f"return 200 {json.dumps(json.dumps(body))};"


def completion(message: Mapping[str, object], finish: str = "stop") -> dict[str, object]:
    choice = {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": finish}
    usage = {"prompt_tokens": 200, "completion_tokens": 7, "total_tokens": 207}
    reply = {"id": "a", "object": "chat.completion", "created": 1, "model": "stub"}
    return {**reply, "choices": [choice], "usage": usage}


def stub(exceptions: str = "", name: str = "stub", host: str = LOOPBACK) -> AbstractContextManager[Server]:
    """A model server that says ANSWER, unless the nginx directives in `exceptions` answer first."""
    return nginx(name, exceptions + returning(completion({"content": ANSWER})), host=host)


def resource(kind: str, name: str, spec: Mapping[str, object]) -> dict[str, object]:
    return {"apiVersion": "aedile.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def perimeter(model: Server, **policy: object) -> list[dict[str, object]]:
    """A Substrate for that server, and a Policy with every detector and any further fields."""
    endpoint = {"baseUrl": f"{model.url}/v1", "model": "stub"}
    substrate = {"jurisdiction": "on-prem", "maxClass": "restricted", "capabilities": ["tools"]}
    rules = {
        "namespaceSelector": {},
        "classification": {"rules": [{"class": "restricted", "detectors": DETECTORS}]},
        "placement": [{"class": "restricted", "allow": ["stub"]}],
    }
    return [
        resource("Substrate", "stub", {**substrate, "openai": endpoint}),
        resource("Policy", "bench", {**rules, **policy}),
    ]


def manifests(resources: list[dict[str, object]]) -> str:
    Path("aedile.yaml").write_text("\n---\n".join(map(json.dumps, resources)))
    return "aedile.yaml"


def aedile(*words: str) -> str:
    """Runs a command on the state folder that `serve` uses."""
    return output(AEDILE, "--state", "state", *words)


@contextmanager
def serve(resources: list[dict[str, object]]) -> Iterator[Server]:
    words = ["--state", "state", "-f", manifests(resources), "--listen", f"{LOOPBACK}:0", "--json"]
    with started(AEDILE, "serve", *words) as process:
        announcement = next(iter(process.stdout or ()), None)
        assert announcement, "aedile serve did not start"
        yield Server(process.pid, json.loads(announcement)["url"], Path("state/token").read_text(), "auto")


def entries(server: Server) -> int:
    return sum(log["entries"] for log in server.call("/api/v1/organisations"))


@dataclass
class Load:
    done: int
    per_second: float
    median_ms: float
    p99_ms: float
    cpu_us: float
    """The server's, for each piece of work that was done."""


def wrk(server: Server, path: str, connections: int, script: str, seconds: int = SECONDS) -> Load:
    """Loads a server, and fails on any error. If the Lua script keeps a global `finished`, that is what is
    counted in place of requests; it counts wrong answers in `wrong`.
    """
    Path("wrk.lua").write_text((BENCH / "report.lua").read_text() + script)
    words = ["-t1", f"-c{connections}", f"-d{seconds}s", "--timeout=60s", "--script=wrk.lua"]
    words += [f"--header={name}: {value}" for name, value in server.headers.items()]
    libraries = {"LD_LIBRARY_PATH": str(next(CACHE.glob("load/usr/lib/*-linux-gnu")))}
    before = server.cpu_seconds()
    said = output(CACHE / "load/usr/bin/wrk", *words, server.url + path, env=libraries)
    cpu = server.cpu_seconds() - before
    done, microseconds, median, p99, errors = map(int, said.splitlines()[-1].split())
    assert done and not errors, f"{errors} errors and wrong answers:\n{said}"
    return Load(done, done / microseconds * 1e6, median / 1e3, p99 / 1e3, cpu / done * 1e6)


def chat_load(server: Server, connections: int, size: int = 1024, seconds: int = SECONDS) -> Load:
    """Chat completions with a prompt of `size` bytes. It reads one answer, and the status of the rest."""
    body = {"model": server.model, "messages": [{"role": "user", "content": prose(size)}]}
    assert server.call("/v1/chat/completions", body)["choices"][0]["message"]["content"] == ANSWER
    Path("body.json").write_text(json.dumps(body))
    script = 'wrk.method, wrk.body = "POST", io.open("body.json"):read("*a")'
    return wrk(server, "/v1/chat/completions", connections, script, seconds)


def crate_benchmark(package: str, name: str, *words: str) -> str:
    """What one of cargo's benchmarks prints, for work that no interface of the binary isolates."""
    if folder := os.environ.get("AEDILE_BENCHES"):
        built = [path for path in Path(folder).glob(f"{name}-*") if not path.suffix]
        assert built, f"{folder} has no benchmark {name}; build it, or unset AEDILE_BENCHES"
        return output(max(built, key=lambda path: path.stat().st_mtime), *words)
    cargo = ["cargo", "bench", "--locked", f"--manifest-path={ROOT}/Cargo.toml"]
    return output(*cargo, f"--package={package}", f"--bench={name}", "--", *words)
