"""Cross-validation and permutation tests. Our times include making the subject."""

from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline

import mvpa
from benchmarks.harness import Row, agree, peak_megabytes, timed
from benchmarks.workloads import blocks, volumes

SCALED = "peer: 1,001 × one cross-validation"


def ours(data, model, repeats=3, **options):
    return timed(lambda: mvpa.cross_validate(data.subject(), model, **options), repeats)


def bench_linear():
    data = volumes()
    peer, accuracy = timed(lambda: data.peer_accuracy(RidgeClassifier()), 2)
    for model, plain, permuted in (("ridge", 15, 4000), ("lda", 5, 1000)):
        seconds, results = ours(data, model)
        agree(results.total_perf, accuracy, 0.002 if model == "ridge" else 0.05)
        yield Row(f"Volumes, {model}", "`RidgeClassifier`", peer, seconds, plain)
        seconds, _ = ours(data, model, permutations=1000)
        job = f"Volumes, {model}, 1,000 permutations"
        yield Row(job, "`RidgeClassifier`", 1001 * peer, seconds, permuted, SCALED)


def bench_anova():
    data, name = volumes(), "scikit-learn pipeline"
    estimator = make_pipeline(SelectKBest(k=1000), RidgeClassifier())
    peer, accuracy = timed(lambda: data.peer_accuracy(estimator), 2)
    model = mvpa.pipeline(mvpa.step("anova", k=1000), "ridge")
    seconds, results = ours(data, model)
    agree(results.total_perf, accuracy, 0.01)
    yield Row("Volumes, ANOVA top 1,000 + ridge", name, peer, seconds, 4)
    seconds, _ = ours(data, model, 1, permutations=1000)
    yield Row("Volumes, ANOVA + ridge, 1,000 permutations", name, 1001 * peer, seconds, 15, SCALED)


def bench_small():
    data = blocks(5, 2, 5, 50, repeats=2)
    peer, _ = timed(lambda: data.peer_accuracy(RidgeClassifier()), 10)
    for model in ("ridge", "lda"):
        seconds, _ = ours(data, model, 10, permutations=99)
        job = f"100 × 50, {model}, 99 permutations"
        yield Row(job, "one `RidgeClassifier` cross-validation", peer, seconds, 1)


def bench_memory():
    limit = 2 * volumes().pattern.nbytes / 1e6 + 500
    setup = "import mvpa; from benchmarks.workloads import blocks\n"
    setup += "subj = blocks(12, 8, 9, 40_000).subject()\n"
    anova = "mvpa.pipeline(mvpa.step('anova', k=1000), 'ridge')"
    for job, arguments in (
        ("lda, 10,000 permutations", "permutations=10_000"),
        ("lda, 10,000 permutations, 32 workers", "permutations=10_000, n_jobs=32"),
        ("ANOVA + ridge, 50 permutations, 32 workers", f"{anova}, permutations=50, n_jobs=32"),
    ):
        peak = peak_megabytes(f"{setup}mvpa.cross_validate(subj, {arguments})")
        yield Row(f"Peak memory: Volumes, {job}", "2 × data + 500 MB", limit, peak, 1, unit="MB")
