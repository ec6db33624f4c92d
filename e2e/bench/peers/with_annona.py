"""Times one kind of Annona's work through its Python API, and prints the seconds that each piece took.

usage: with_annona.py classify FILE | step FILE COUNT | append COUNT | verify COUNT | fill COUNT
"""

# mypy: disable-error-code="import-not-found"
import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace

from loguru import logger
from runner.audit.ledger import Ledger, verify_file
from runner.kernel.blocks import text_block, turn
from runner.kernel.types import Completion, CompletionRequest, SensitivityClass
from runner.services.enforcement import Enforcement

Times = dict[str, float]


def timed(work: Callable[[], object], count: int = 1) -> Times:
    wall, cpu = time.perf_counter(), time.process_time()
    for _ in range(count):
        work()
    return {"wall": (time.perf_counter() - wall) / count, "cpu": (time.process_time() - cpu) / count}


def classify(file: str) -> Times:
    """The best of five, as in aedile's benchmark."""
    text = Path(file).read_text()
    assert perimeter.classifier.classify_text(text) == SensitivityClass.PUBLIC
    rounds = (timed(lambda: perimeter.classifier.classify_text(text)) for _ in range(5))
    return min(rounds, key=lambda times: times["cpu"])


def step(file: str, count: str) -> Times:
    request = CompletionRequest("", (turn("user", [text_block(Path(file).read_text())]),))
    router = perimeter.backend()
    times = timed(lambda: router.complete(request), int(count))
    assert len(perimeter.ledger.entries()) == int(count)
    return times


def append(count: str, fsync: bool = True) -> Times:
    """Repeats the entry of a real step."""
    perimeter.backend().complete(CompletionRequest("", (turn("user", [text_block("When?")]),)))
    entry, ledger = perimeter.ledger.entries()[0], Ledger(perimeter.ledger.path, fsync=fsync)
    fields = {name: getattr(entry, name) for name in ("kind", "outcome", "substrate", "rule_id", "detail")}
    return timed(
        lambda: ledger.record(klass=SensitivityClass.INTERNAL, payload="When?", **fields), int(count)
    )


def fill(count: str) -> Times:
    return append(count, fsync=False)


def verify(count: str) -> Times:
    def check() -> None:
        result = verify_file(perimeter.ledger.path)
        assert result.ok and result.entries == int(count) + 1

    fill(count)
    return {clock: seconds / int(count) for clock, seconds in timed(check).items()}


logger.remove()
instant_model = SimpleNamespace(complete=lambda _: Completion(text_parts=("On Tuesday.",)))
perimeter = Enforcement.for_run(backends={"local-gpu": instant_model}, probe=False)
print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
