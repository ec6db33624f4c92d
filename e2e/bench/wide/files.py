"""Times the file tools through the gate, each from a cold `aedile run` of a workflow with one tool step."""

import os
import random
import statistics
import zipfile
import zlib
from pathlib import Path

from harness import AEDILE, CACHE, DETECTORS, manifests, resource, row, scaled, timed

FILES, PAGES, ROWS = scaled(100_000), scaled(1000), scaled(100_000)
CLAUSE = "the party shall pay a fee within thirty days of each invoice unless this agreement ends sooner"
WORDS = CLAUSE.split()
ROUNDS = 5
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

    def cells_of(number: int) -> str:
        words = "".join(f'<c t="inlineStr"><is><t>{word}</t></is></c>' for word in rng.choices(WORDS, k=4))
        numbers = "".join(f"<c><v>{rng.randrange(10**6) / 100}</v></c>" for _ in range(4))
        return f'<row r="{number}">{words}{numbers}</row>'

    cells = "".join(map(cells_of, range(1, rows + 1)))
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("_rels/.rels", links("officeDocument", "xl/workbook.xml"))
        archive.writestr("xl/_rels/workbook.xml.rels", links("worksheet", "worksheets/sheet1.xml"))
        sheets = '<workbook><sheets><sheet name="Fees" sheetId="1" r:id="r1"/></sheets></workbook>'
        archive.writestr("xl/workbook.xml", sheets)
        archive.writestr("xl/worksheets/sheet1.xml", f"<worksheet><sheetData>{cells}</sheetData></worksheet>")


def measure(command: list[str | Path], expected: str) -> tuple[float, float]:
    """The median milliseconds after one round to warm up, and the memory of the largest process."""
    rounds = [timed(*command) for _ in range(ROUNDS + 1)][1:]
    assert all(expected in it.output for it in rounds), f"no {expected!r} in {rounds[0].output[-1000:]}"
    return statistics.median(it.seconds for it in rounds) * 1e3, max(it.peak_mib for it in rounds)


def tool(step: dict[str, object], expected: str, class_: str = "public") -> tuple[float, float]:
    policy = {
        "namespaceSelector": {},
        "folders": [{"name": "data", "class": class_, "volume": {"hostPath": {"path": "data"}}}],
        "classification": {"rules": [{"class": "confidential", "detectors": DETECTORS}]},
        "tools": {"allow": ["file_*"]},
    }
    workflow = {"folders": [{"name": "data"}], "steps": [{"name": "it", **step}]}
    file = manifests([resource("Policy", "bench", policy), resource("Workflow", "bench", workflow)])
    return measure([AEDILE, "--state", "state", "-f", file, "run", "-q", "workflow/bench"], expected)


def read(path: str, **more: object) -> dict[str, object]:
    return {"tool": "file_read", "arguments": {"path": path, **more}}


def document(name: str, path: str, expected: str, **end: int) -> None:
    milliseconds, memory = tool(read(path, **end), expected)
    row(f"file_read, the end of {name}", milliseconds, "ms")
    row("  memory", memory, "MiB")
    slices = {"forEach": f"${{{list(range(1, SLICES + 1))}}}", "parallelism": 1}
    row(f"  {SLICES} slices of it", tool(read(path, offset="${item}", limit=40) | slices, "Go on")[0], "ms")


# In a process of its own, because a child's peak memory starts from that of its parent.
if os.fork() == 0:
    make_tree(Path("data/tree"), FILES)
    make_pdf(Path("data/long.pdf"), PAGES)
    make_workbook(Path("data/long.xlsx"), ROWS)
    os._exit(0)
os.wait()

row("file_read of a small file, from a cold process", tool(read("tree/0/0/0.txt"), "1: ")[0], "ms")
ripgrep = ("ripgrep", measure([CACHE / "ripgrep/bin/rg", "-uun", "needle", "data/tree"], "needle")[0])
grep: dict[str, object] = {"tool": "file_grep", "arguments": {"pattern": "needle", "path": "tree"}}
row(f"file_grep over {FILES:,} files", tool(grep, "needle", "restricted")[0], "ms", ripgrep)
row("  in a public folder, where each is classified", tool(grep, "needle")[0], "ms", ripgrep)
document(f"a PDF of {PAGES:,} pages", "long.pdf", f"has {PAGES} pages", page=PAGES)
document(f"a workbook of {ROWS:,} rows", "long.xlsx", f"{ROWS + 1}: ", offset=ROWS + 1)
