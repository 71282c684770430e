"""The searchlight's family-wise error on smooth noise, and how soon Ctrl-C stops it.

Run with ``python -m checks.searchlight [studies]``.
"""

import signal
import subprocess
import sys
import time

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


def seconds_to_stop(arguments):
    """Interrupt a whole-brain searchlight in a new interpreter, and time its exit."""
    code = (
        "import signal, mvpa; from benchmarks.searchlight import *\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "subj = study().subject(mask=brain())\n"
        f"mvpa.searchlight(subj, {arguments}, radius=9, centres=some(1))\n"
        "print(flush=True)\n"
        f"mvpa.searchlight(subj, {arguments}, radius=9)"
    )
    pipe = subprocess.PIPE
    with subprocess.Popen([sys.executable, "-c", code], stdout=pipe, stderr=pipe) as child:
        child.stdout.readline()
        time.sleep(5)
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
    jobs = [f"{model!r}, permutations=1000" for model in ("lda", "gnb", "svm")]
    seconds = {
        job: seconds_to_stop(job)
        for job in [*jobs, "'ridge', permutations=1000, n_jobs=1", "RidgeClassifier()"]
    }
    for job, taken in seconds.items():
        print(f"Ctrl-C, {job}: {taken:.2f} s")
    return max(seconds.values()) <= 2


if __name__ == "__main__":
    n_studies = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    sys.exit(not all([check_errors(n_studies), check_interrupts()]))
