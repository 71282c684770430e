"""Run every example: ``python -m checks.examples [FILE ...]``.

A page's Python blocks run in order as one script, in an empty folder, as do the scripts in
``examples/``. Nothing is downloaded: simulated files stand in for the Haxby study.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).parents[1]
STAND_IN = f"""import sys, nilearn.datasets
sys.path.append({str(ROOT)!r})
import checks.haxby_stand_in
nilearn.datasets.fetch_haxby = checks.haxby_stand_in.fetch_haxby
"""


def code_of(path):
    text = path.read_text(encoding="utf-8")
    if path.suffix == ".py":
        return text
    return "\n".join(re.findall(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE))


def run(path):
    start, code = time.monotonic(), code_of(path)
    if "fetch_haxby" in code:
        code = STAND_IN + code
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "example.py").write_text(code, encoding="utf-8")
        done = subprocess.run(
            [sys.executable, "example.py"],
            cwd=folder,
            env=os.environ | {"MPLBACKEND": "agg"},
            capture_output=True,
            text=True,
        )
    verdict = f"FAILED\n{done.stderr}" if done.returncode else "ok"
    print(f"{path.name} ({time.monotonic() - start:.0f} s): {verdict}", flush=True)
    return done.returncode


def main(names):
    everything = [ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/*.py")]
    paths = [path for path in map(Path, names or sorted(everything)) if code_of(path)]
    with ThreadPoolExecutor(2) as pool:
        return int(any(list(pool.map(run, paths))))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
