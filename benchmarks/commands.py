"""The command line, from a new interpreter each time."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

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
STUDY_FILE = """
[data]
root = "study"
shift = 5.0
mask = "study/derivatives/masks/brain.nii.gz"
[models]
ridge = {}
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


def peer_seconds(study):
    """Time the peer's script for one subject, as it would be with 1,000 permutations."""
    files = {"mask": str(study.mask), "images": str(study.images[0].with_name("*_bold.nii.gz"))}
    few, more = (
        timed(lambda n=n: python(PEER_SCRIPT.format(permutations=n, **files)), 1)[0]
        for n in (1, 41)
    )
    return few + (more - few) * 999 / 40


def bench_decode():
    with tempfile.TemporaryDirectory() as folder:
        study, file = mvpa.simulate_study(Path(folder, "study")), Path(folder, "study.toml")
        peer = peer_seconds(study)
        options = ["--mask", study.mask, "--events", study.events[0].with_name("*.tsv")]
        options += ["--shift", 5, "--model", "ridge", "--output", Path(folder, "out")]
        one, _ = timed(lambda: command("decode", *study.images, *options), 2)
        for number in (2, 3, 4):
            mvpa.simulate_study(study.root, subject=f"0{number}", seed=number)
        file.write_text(STUDY_FILE, encoding="utf-8")
        four, _ = timed(lambda: command("run", file), 1)
    who, note = "nilearn and `permutation_test_score`", "peer: scaled from 41 permutations"
    job = "`mvpa decode` on the demo's study: files to report, 1,000 permutations"
    yield Row(job, who, peer, one, 2, note)
    job = "`mvpa run` on four such subjects, to a group test and five reports"
    yield Row(job, who, 4 * peer, four, 2, f"{note}, × 4")


def bench_brain_plot():
    draw = "{}.savefig({!r}, dpi=160)"
    with tempfile.TemporaryDirectory() as folder:
        mask = mvpa.load_mask(mvpa.simulate_study(Path(folder, "study"), runs=1).mask)
        image, picture = str(Path(folder, "map.nii")), str(Path(folder, "map.png"))
        mask.to_nifti(np.random.default_rng(0).standard_normal(mask.n_voxels)).to_filename(image)
        theirs = f"plotting.plot_stat_map({image!r}, None, display_mode='z', cut_coords=6)"
        ours = f"mvpa.plot.brain({image!r}).figure"
        peer, _ = timed(
            lambda: python(f"from nilearn import plotting; {draw.format(theirs, picture)}"), 2
        )
        seconds, _ = timed(lambda: python(f"import mvpa; {draw.format(ours, picture)}"), 2)
    yield Row("A first plot of six slices", "nilearn `plot_stat_map`", peer, seconds, 2)
