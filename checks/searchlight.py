"""The searchlight's family-wise error on noise, how soon Ctrl-C stops it, and nilearn's maps.

Run with ``python -m checks.searchlight``. The comparison with nilearn runs if MVPA_TEST_DATA names
the folder of public data sets.
"""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from scipy import ndimage
from scipy import signal as filters

import mvpa

#: With 1,000 studies, a true rate of 5% exceeds this once in a hundred times.
MOST = 0.067
MASK = mvpa.Mask(np.ones((6, 6, 4)), np.diag([3.0, 3, 3, 1]))


def noise_study(seed):
    """Five runs of six blocks of three volumes; smooth in space (7 mm FWHM) and in time."""
    rng = np.random.default_rng(seed)
    volumes = ndimage.gaussian_filter(rng.standard_normal((90, 6, 6, 4)), (0, 1, 1, 1))
    pattern = filters.lfilter([1], [1, -0.5], volumes.reshape(90, -1), axis=0)
    labels = np.concatenate([rng.permutation(6) % 3 for _ in range(5)]).repeat(3)
    design = {"labels": labels, "runs": np.arange(90) // 18, "blocks": np.arange(90) // 3}
    return mvpa.Subject.from_arrays(pattern, mask=MASK, **design)


def error_rates(model, n_studies):
    """Return the share of studies with any centre at or below 0.05, for each kind of p."""
    names, alarms = ("p_corrected", "p_cluster", "p_fdr", "p"), []
    for seed in range(n_studies):
        maps = mvpa.searchlight(
            noise_study(seed),
            model,
            radius=4.5,
            permutations=99,
            cluster_alpha=0.05,
            seed=seed,
            n_jobs=1,
        )
        alarms.append([getattr(maps, name).min() <= 0.05 for name in names])
    return dict(zip(names, np.mean(alarms, axis=0), strict=True))


def seconds_to_stop(model, n_jobs):
    """Interrupt a whole-brain searchlight in a new interpreter, and time its exit."""
    warm = 12 if model in ("'lda'", "'ridge'") else 0
    code = (
        "import signal, mvpa; from benchmarks.searchlight import *\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "subj = study().subject(mask=brain())\n"
        f"mvpa.searchlight(subj, {model}, radius=9, centres=some(9), permutations={warm})\n"
        "print(flush=True)\n"
        f"mvpa.searchlight(subj, {model}, radius=9, permutations=1000, n_jobs={n_jobs})"
    )
    pipe = subprocess.PIPE
    with subprocess.Popen([sys.executable, "-c", code], stdout=pipe, stderr=pipe) as child:
        child.stdout.readline()
        time.sleep(10)
        start = time.perf_counter()
        child.send_signal(signal.SIGINT)
        said = child.communicate()[1]
        if b"KeyboardInterrupt" not in said:
            raise AssertionError(f"The searchlight was not interrupted: {said.decode()}")
        return time.perf_counter() - start


def check_errors(n_studies):
    fine = True
    for model in "lda", "ridge":
        rates = error_rates(model, n_studies)
        print(model, ", ".join(f"{name} {rate:.1%}" for name, rate in rates.items()), flush=True)
        fine &= max(rates["p_corrected"], rates["p_cluster"], rates["p_fdr"]) <= MOST
    return fine


def check_interrupts():
    fine = True
    for model, n_jobs in ("'lda'", -1), ("'ridge'", 1), ("'gnb'", -1), ("'svm'", -1), ("SVC()", -1):
        seconds = seconds_to_stop(model, n_jobs)
        print(f"Ctrl-C, {model}, n_jobs={n_jobs}: {seconds:.2f} s", flush=True)
        fine &= seconds <= 2
    return fine


def check_nilearn(data, every=1):
    """Compare maps of subject 1 of Haxby et al. (2001), as block means and as volumes."""
    from sklearn.linear_model import RidgeClassifier
    from sklearn.svm import SVC

    from benchmarks.searchlight import UnbiasedNB, nilearn_scores

    labels, fine = data / "haxby_slice" / "attributes_literal.txt", True
    # At its default tolerance of 1e-3, libsvm itself gets a few near ties wrong.
    exact_svm = SVC(kernel="linear", tol=1e-9)
    peers = {"ridge": RidgeClassifier(), "gnb": UnbiasedNB(), "svm": exact_svm}
    for folder, images, mask, radius in (
        (data / "haxby_25mm", "run*.nii.gz", "brain.nii.gz", 36),
        (data / "haxby_slice", "bold.nii.gz", "mask.nii.gz", 8),
    ):
        volumes = mvpa.zscore_runs(
            mvpa.load_subject(folder / images, mask=folder / mask, labels=labels)
        )
        means = mvpa.average_blocks(volumes)
        for name, subj in [*((name, means) for name in peers), ("ridge", volumes)]:
            ours = mvpa.searchlight(subj, name, radius=radius, perfmet="maxclass").scores
            centres = np.arange(len(ours)) % every == 0
            theirs, _ = nilearn_scores(subj, peers[name], radius, centres)
            gaps = np.abs(ours[centres] - theirs)
            print(
                f"{folder.name}, {name}, {'means' if subj is means else 'volumes'}: "
                f"{np.sum(gaps > 1e-9)} of {len(gaps)} centres differ, by {gaps.max():.4f} at most",
                flush=True,
            )
            fine &= gaps.max() <= 1e-9
    return fine


if __name__ == "__main__":
    passed = [check_errors(1000), check_interrupts()]
    if "MVPA_TEST_DATA" in os.environ:
        passed.append(check_nilearn(Path(os.environ["MVPA_TEST_DATA"])))
    sys.exit(not all(passed))
