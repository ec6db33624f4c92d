"""Times the file tools through the gate, each from a cold `aedile run` of a workflow with one tool step.

usage: files.py AEDILE [SCALE]    SCALE 1 is 100,000 files, 1,000 pages and 100,000 rows.
ripgrep is timed beside file_grep if `rg` is on the PATH.
"""

import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import zipfile
import zlib
from pathlib import Path

CLAUSE = "the party shall pay a fee within thirty days of each invoice unless this agreement ends sooner"
WORDS = CLAUSE.split()
RUNS = 5
SLICES = 50
rng = random.Random(1)


def sentence() -> str:
    return " ".join(rng.choices(WORDS, k=14))


def make_tree(root: Path, files: int) -> None:
    lines = [sentence() for _ in range(1000)]
    for number in range(files):
        path = root / f"{number // 10_000}/{number // 100}/{number}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("\n".join(rng.choices(lines, k=25)) + ("\nneedle\n" if number == files - 1 else "\n"))


def make_pdf(path: Path, pages: int) -> None:
    kids = " ".join(f"{4 + 2 * page} 0 R" for page in range(pages))
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        f"<</Type/Pages/Count {pages}/Kids[{kids}]>>".encode(),
        b"<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
    ]
    for page in range(pages):
        lines = "".join(f"({sentence()}) Tj T* " for _ in range(45))
        stream = zlib.compress(f"BT /F 11 Tf 15 TL 50 780 Td {lines}ET".encode())
        objects += [
            b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 595 842]/Resources<</Font<</F 3 0 R>>>>"
            b"/Contents %d 0 R>>" % (5 + 2 * page),
            b"<</Filter/FlateDecode/Length %d>>stream\n%b\nendstream" % (len(stream), stream),
        ]
    file, table = bytearray(b"%PDF-1.7\n"), b"0000000000 65535 f \n"
    for number, body in enumerate(objects, 1):
        table += b"%010d 00000 n \n" % len(file)
        file += b"%d 0 obj\n%b\nendobj\n" % (number, body)
    size = len(objects) + 1
    ending = b"xref\n0 %d\n%btrailer\n<</Size %d/Root 1 0 R>>\nstartxref\n%d\n%%%%EOF\n"
    path.write_bytes(file + ending % (size, table, size, len(file)))


def make_workbook(path: Path, rows: int) -> None:
    def links(kind: str, target: str) -> str:
        kind = f"http://schemas.openxmlformats.org/officeDocument/2006/relationships/{kind}"
        return f'<Relationships><Relationship Id="r1" Type="{kind}" Target="{target}"/></Relationships>'

    def row(number: int) -> str:
        words = "".join(f'<c t="inlineStr"><is><t>{word}</t></is></c>' for word in rng.choices(WORDS, k=4))
        numbers = "".join(f"<c><v>{rng.randrange(10**6) / 100}</v></c>" for _ in range(4))
        return f'<row r="{number}">{words}{numbers}</row>'

    cells = "".join(map(row, range(1, rows + 1)))
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("_rels/.rels", links("officeDocument", "xl/workbook.xml"))
        archive.writestr("xl/_rels/workbook.xml.rels", links("worksheet", "worksheets/sheet1.xml"))
        sheets = '<workbook><sheets><sheet name="Fees" sheetId="1" r:id="r1"/></sheets></workbook>'
        archive.writestr("xl/workbook.xml", sheets)
        archive.writestr("xl/worksheets/sheet1.xml", f"<worksheet><sheetData>{cells}</sheetData></worksheet>")


def measure(name: str, command: list[str], expected: str) -> None:
    """Prints the median time after one run to warm up, and the memory of the largest process."""
    seconds, peak = [], 0
    for _ in range(RUNS + 1):
        start = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            assert process.stdout
            output = process.stdout.read()
            peak = max(peak, os.wait4(process.pid, 0)[2].ru_maxrss)
        seconds.append(time.perf_counter() - start)
        if expected not in output:
            sys.exit(f"{name} did not print {expected!r}, but:\n{output[-1000:]}")
    print(f"{name:52} {statistics.median(seconds[1:]) * 1000:8.0f} ms {peak >> 10:6} MiB", flush=True)


def main(aedile: str, scale: float, root: Path) -> None:
    files, pages, rows = (round(count * scale) for count in (100_000, 1000, 100_000))
    # In a process of its own, because a child's peak memory starts from that of its parent.
    if os.fork() == 0:
        make_tree(root / "data/tree", files)
        make_pdf(root / "data/long.pdf", pages)
        make_workbook(root / "data/long.xlsx", rows)
        os._exit(0)
    os.wait()

    def tool(name: str, step: dict[str, object], expected: str, class_: str = "public") -> None:
        detectors = ["iban", "email", "payment-card", "phone", "api-token", "private-key"]
        policy = {
            "namespaceSelector": {},
            "folders": [{"name": "data", "class": class_, "volume": {"hostPath": {"path": "data"}}}],
            "classification": {"rules": [{"class": "confidential", "detectors": detectors}]},
            "tools": {"allow": ["file_*"]},
        }
        steps = [{"name": "it", **step}]
        workflow = {"folders": [{"name": "data"}], "steps": steps, "output": "${steps.it.output}"}
        head = {"apiVersion": "aedile.dev/v1alpha1", "metadata": {"name": "bench"}}
        objects = [{**head, "kind": "Policy", "spec": policy}, {**head, "kind": "Workflow", "spec": workflow}]
        (root / "all.yaml").write_text("\n---\n".join(map(json.dumps, objects)))
        run = [aedile, "--state", str(root / "state"), "-f", str(root / "all.yaml"), "run", "-q"]
        measure(name, [*run, "workflow/bench"], expected)

    def read(path: str, **more: object) -> dict[str, object]:
        return {"tool": "file_read", "arguments": {"path": path, **more}}

    tool("a small file, for the cost of the command", read("tree/0/0/0.txt"), "1: ")
    if shutil.which("rg"):
        measure(f"ripgrep, {files:,} files", ["rg", "-uun", "needle", str(root / "data/tree")], "needle")
    grep: dict[str, object] = {"tool": "file_grep", "arguments": {"pattern": "needle", "path": "tree"}}
    tool("file_grep, restricted folder", grep, "needle", "restricted")
    tool("file_grep, public folder, so classifying every file", grep, "needle")
    slices = {"forEach": f"${{{list(range(1, SLICES + 1))}}}", "parallelism": 1}
    tool(f"a PDF of {pages:,} pages, the last", read("long.pdf", page=pages), f"has {pages} pages")
    tool(f"the same, {SLICES} slices", read("long.pdf", offset="${item}", limit=40) | slices, "Go on")
    tool(f"a workbook of {rows:,} rows, the last", read("long.xlsx", offset=rows + 1), f"{rows + 1}: ")
    tool(f"the same, {SLICES} slices", read("long.xlsx", offset="${item}", limit=40) | slices, "Go on")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        main(sys.argv[1], float(sys.argv[2]) if len(sys.argv) > 2 else 1, Path(folder))
