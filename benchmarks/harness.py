"""What a benchmark is, and how it is timed."""

import subprocess
import sys
import time
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    """One comparison. The ratio is the peer's figure over ours, so greater is better."""

    job: str
    peer: str
    peer_figure: float
    our_figure: float
    target: float
    note: str = ""
    unit: str = "s"

    @property
    def ratio(self):
        return self.peer_figure / self.our_figure

    def __str__(self):
        def figure(value):
            return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"

        verdict = "met" if self.ratio >= self.target else "MISSED"
        cells = [
            self.job,
            self.peer,
            f"{figure(self.peer_figure)} {self.unit}",
            f"{figure(self.our_figure)} {self.unit}",
            f"{figure(self.ratio)}×",
            f"{figure(self.target)}×, {verdict}",
            self.note,
        ]
        return f"| {' | '.join(cells)} |"


HEADER = "| Job | Peer | Peer's | Ours | Ratio | Target | Note |\n|---|---|--:|--:|--:|---|---|"


def timed(job, repeats=3):
    """Return the least time of some runs of a job, and its last result."""
    best = float("inf")
    for _ in range(repeats):
        # BLAS threads spin for a while after use, which would slow the next job down.
        time.sleep(0.2)
        start = time.perf_counter()
        result = job()
        best = min(best, time.perf_counter() - start)
    return best, result


def python(code):
    """Run code in a new interpreter, and return what it prints."""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    return done.stdout


def peak_megabytes(code):
    """Return the peak resident memory of code in a new interpreter (Linux)."""
    report = "\nprint(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    return int(python(code + report).split()[-1]) * 1024 / 1e6


def agree(ours, theirs, tolerance):
    """Stop unless the two answers agree, since a fast wrong answer counts for nothing."""
    if not abs(ours - theirs) <= tolerance:
        raise AssertionError(f"Our answer is {ours}, but the peer's is {theirs}.")
