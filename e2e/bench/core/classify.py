"""Text with nothing to find, in one core's time. aedile has every detector, three patterns and ten terms."""

from pathlib import Path

import peers
from harness import ROOT, crate_benchmark, prose, row

SIZE = 1_000_000
# Annona takes a word with a slash for a path, and would spend time on those.
licence = (ROOT / "LICENSE").read_text().replace("/", " ")
texts = {
    "Classify prose": prose(SIZE),
    "  the text of a software licence": (licence * (SIZE // len(licence) + 1))[:SIZE],
}

file = Path("text").resolve()
for work, text in texts.items():
    file.write_text(text)
    speed, _, findings = crate_benchmark("aedile-policies", "classify", str(file)).split()[-3:]
    assert findings == "0"
    row(work, float(speed), "MB/s", ("Annona", SIZE / 1e6 / peers.annona("classify", file)["cpu"]), times=35)
