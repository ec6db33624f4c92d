"""Run objects, the command line and the gateway on the two-node test cluster, with the chart's defaults.

Kubernetes shares the cores, and each commit goes from a node's pod to the ledger's over TLS. The script
starts a cluster, runs itself inside it and removes it. One that AEDILE_CLUSTER names is used, and kept.
"""

import json
import os
import statistics
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from harness import (
    AEDILE,
    ANSWER,
    ROOT,
    Server,
    chat_load,
    completion,
    manifests,
    median_seconds,
    nginx,
    output,
    perimeter,
    resource,
    returning,
    row,
    scaled,
    started,
    stub,
)

CLUSTER = ROOT / "e2e/cluster/cluster.sh"
SYSTEM = "aedile-system"
CONTROL_PLANE = "10.200.0.1"
RUNS = "/apis/aedile.dev/v1alpha1/namespaces/default/runs"
ROUNDS = scaled(40)


def succeeds(*words: str | Path) -> bool:
    return subprocess.run(words, capture_output=True).returncode == 0


def kubectl(words: str) -> str:
    return output("kubectl", *words.split())


def on_a_cluster() -> None:
    kept = "AEDILE_CLUSTER" in os.environ
    os.environ.setdefault("AEDILE_CLUSTER", f"bench-{os.getpid()}")
    try:
        if not succeeds(CLUSTER, "running"):
            # up.sh would also build a model server's image, which nothing here needs.
            output(CLUSTER, "up")
            output(CLUSTER, "exec", "kubectl", "create", "namespace", SYSTEM)
        output(ROOT / "e2e/up.sh", env={"AEDILE_IMAGE_BINARY": AEDILE})
        subprocess.run([CLUSTER, "exec", sys.executable, "-P", __file__, "inside"], check=True)
    finally:
        if not kept:
            output(CLUSTER, "down")


def resources(model: Server, clock: Server) -> list[dict[str, object]]:
    """Two Substrates, and for each an Agent of the same name."""
    servers = {"stub": model, "clock": clock}
    substrates = [{**perimeter(server)[0], "metadata": {"name": name}} for name, server in servers.items()]
    policy = perimeter(model, placement=[{"class": "restricted", "allow": list(servers)}])[1]
    agents = [
        resource("Agent", name, {"mission": "Help.", "model": {"substrates": [name]}}) for name in servers
    ]
    return [*substrates, policy, *agents]


def run_objects(api: Server) -> None:
    def timed(create: Callable[[dict[str, object]], object]) -> tuple[float, float]:
        """Milliseconds until the model is called, and until a watcher sees the answer."""
        name = f"run-{time.time_ns()}"
        # A person's Run finds the operator at rest, not in the pause after its last pass.
        time.sleep(0.1)
        watch = (
            f"{api.url}{RUNS}?watch=1&resourceVersion=0&timeoutSeconds=60&fieldSelector=metadata.name={name}"
        )
        with urllib.request.urlopen(watch) as events:
            start = time.time()
            create(resource("Run", name, {"agent": "clock", "message": "What time is it?"}))
            statuses = (json.loads(event)["object"].get("status", {}) for event in events)
            called = next(float(status["answer"]) for status in statuses if "answer" in status)
            return (called - start) * 1e3, (time.time() - start) * 1e3

    def post(run: dict[str, object]) -> None:
        api.call(RUNS, run)

    timed(post)
    first_step, answered = zip(*(timed(post) for _ in range(ROUNDS)), strict=True)
    applied = [timed(lambda run: kubectl(f"apply -f {manifests([run])}"))[0] for _ in range(ROUNDS)]
    row("Cluster: a Run object's creation to its first model call", statistics.median(first_step), "ms")
    row("  to the answer in its status", statistics.median(answered), "ms")
    row("  to the first model call, with kubectl apply's own time", statistics.median(applied), "ms")


def commands() -> None:
    def command(expected: str, *words: str) -> float:
        def once() -> None:
            assert expected in output(AEDILE, *words)

        return median_seconds(once, ROUNDS) * 1e3

    get = ("kubectl get", median_seconds(lambda: kubectl("get runs"), ROUNDS) * 1e3)
    row("Cluster: aedile run, from a cold process", command(ANSWER, "run", "stub", "When?"), "ms")
    row("Cluster: aedile runs", command("Succeeded", "runs"), "ms", get)


def cpu_seconds(command: str) -> float:
    """Of the pods that run `aedile COMMAND`. Their processes can be seen from the control plane."""
    seconds = 0.0
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(FileNotFoundError, ProcessLookupError):
            if (process / "cmdline").read_bytes().startswith(f"aedile\0{command}\0".encode()):
                seconds += Server(int(process.name), "").cpu_seconds()
    return seconds


def gateway(model: Server) -> None:
    def entries() -> int:
        return int(output(AEDILE, "ledger", "checkpoint").splitlines()[1])

    address = kubectl(f"get service aedile-gateway -n {SYSTEM} -o jsonpath={{.spec.clusterIP}}")
    key = output(AEDILE, "key", "create", f"bench-{time.time_ns()}").strip()
    # Several processes do this work, so their CPU time is taken apart from the load's.
    service = Server(os.getpid(), f"http://{address}:8080", key)
    direct = chat_load(model, 1, seconds=1).median_ms
    chat_load(service, 32, seconds=1)
    before = entries()
    alone = chat_load(service, 1)
    spent = {command: cpu_seconds(command) for command in ("node", "ledger")}
    busy = chat_load(service, 32)
    spent = {command: cpu_seconds(command) - earlier for command, earlier in spent.items()}
    assert entries() - before >= 2 * (alone.done + busy.done), "each call has a decision and a result"
    row("Cluster: gateway, 1 KB, 32 connections", busy.per_second, "calls/s")
    row("  99th percentile", busy.p99_ms, "ms")
    for command, seconds in spent.items():
        row(f"  the {command}'s CPU a call", seconds / busy.done * 1e6, "µs")
    row("Cluster: gateway, one connection, median added time", alone.median_ms - direct, "ms")


def measure() -> None:
    # This model's answer is the time at which it was called.
    tell_time = returning(completion({"content": "$msec"}))
    with stub(host=CONTROL_PLANE) as model, nginx("clock", tell_time, host=CONTROL_PLANE) as clock:
        applied = manifests(resources(model, clock))
        kubectl(f"apply -f {applied}")
        kubectl(f"wait --for condition=Ready --timeout 2m -f {applied}")
        kubectl(f"rollout status daemonset -n {SYSTEM} --timeout 2m")
        with started("kubectl", "proxy", "--port=0") as proxy:
            run_objects(Server(proxy.pid, "http://" + next(iter(proxy.stdout or ())).split()[-1]))
        commands()
        gateway(model)


if sys.argv[1:] == ["inside"]:
    measure()
elif succeeds(CLUSTER, "check"):
    on_a_cluster()
else:
    print("Cluster: skipped, since it needs root on Debian 12.")
