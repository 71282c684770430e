"""The command line, from a new interpreter each time."""

import subprocess
import sys
import tempfile
from pathlib import Path

import mvpa
from benchmarks.harness import Row, python, timed

PEER_SCRIPT = """
import glob, numpy as np, pandas as pd
from nilearn.maskers import NiftiMasker
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import LeaveOneGroupOut, permutation_test_score
masker = NiftiMasker({mask!r}, detrend=True, standardize="zscore_sample").fit()
X, y, runs = [], [], []
for run, path in enumerate(sorted(glob.glob({images!r}))):
    data, events = masker.transform(path), pd.read_csv(path[:-11] + "events.tsv", sep="\\t")
    times = 2.0 * np.arange(len(data)) - 5
    for onset, duration, name in events.itertuples(index=False):
        X.append(data[(times >= onset) & (times < onset + duration)])
        y, runs = y + [name] * len(X[-1]), runs + [run] * len(X[-1])
permutation_test_score(RidgeClassifier(), np.vstack(X), y, groups=runs, cv=LeaveOneGroupOut(),
                       n_permutations={permutations})
"""


def command(*arguments):
    subprocess.run(
        [Path(sys.executable).with_name("mvpa"), *map(str, arguments)],
        capture_output=True,
        check=True,
    )


def bench_help():
    peer, _ = timed(lambda: python("from mvpa import load_subject, cross_validate"), 5)
    seconds, _ = timed(lambda: command("--help"), 5)
    yield Row("`mvpa --help`", "importing `load_subject` and `cross_validate`", peer, seconds, 1)


def bench_decode():
    with tempfile.TemporaryDirectory() as folder:
        study = mvpa.simulate_study(Path(folder, "study"))
        files = {"mask": str(study.mask), "images": str(study.images[0].with_name("*_bold.nii.gz"))}
        few, more = (
            timed(lambda n=n: python(PEER_SCRIPT.format(permutations=n, **files)), 1)[0]
            for n in (1, 41)
        )
        options = [
            "--mask",
            study.mask,
            "--events",
            study.events[0].with_name("*.tsv"),
            "--shift",
            5,
        ]
        options += ["--model", "ridge", "--output", Path(folder, "out")]
        seconds, _ = timed(lambda: command("decode", *study.images, *options), 2)
    job = "`mvpa decode` on the demo's study: files to report, 1,000 permutations"
    peer = few + (more - few) * 999 / 40
    yield Row(
        job,
        "nilearn and `permutation_test_score`",
        peer,
        seconds,
        2,
        "peer: scaled from 41 permutations",
    )
