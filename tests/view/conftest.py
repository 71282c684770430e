import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure

import mvpa

matplotlib.use("agg")


@pytest.fixture
def ax():
    return Figure((6, 4), layout="constrained").add_subplot()


@pytest.fixture(scope="session")
def names():
    """Conditions that a page, a spreadsheet or Matplotlib might take for code."""
    return ("$\\bad{$", "<script>", "=1+1", "_under")


@pytest.fixture(scope="session")
def brain_subject(names):
    """Make a subject whose signal lies at x < 0, on a grid that runs from right to left."""

    def make(seed=0, signal=2.0):
        rng = np.random.default_rng(seed)
        codes = np.concatenate([rng.permutation(8) % 4 for _ in range(4)])
        pattern = rng.normal(size=(32, 6, 4, 3))
        pattern[:, 4:, :2] += signal * rng.normal(size=(4, 2, 2, 3))[codes]
        affine = np.diag([-3.0, 3, 3, 1])
        affine[0, 3] = 6
        return mvpa.Subject.from_arrays(
            pattern.reshape(32, -1),
            labels=np.array(names)[codes],
            runs=np.repeat(range(4), 8),
            blocks=np.arange(32),
            mask=mvpa.Mask(np.ones((6, 4, 3)), affine),
        )

    return make


@pytest.fixture(scope="session")
def subj(brain_subject):
    return mvpa.zscore_runs(brain_subject())


@pytest.fixture(scope="session")
def results(subj):
    return mvpa.cross_validate(subj, "lda", permutations=39, seed=7)


@pytest.fixture(scope="session")
def maps(subj):
    return mvpa.searchlight(subj, "ridge", radius=3.0, permutations=39)


@pytest.fixture(scope="session")
def by_region(brain_subject):
    left = np.arange(72) >= 48
    masks = {"$left$": left, "_right": ~left}
    return [mvpa.regions(brain_subject(seed), masks, permutations=19) for seed in range(6)]


@pytest.fixture(scope="session")
def spaces():
    def simulate(seed):
        rng = np.random.default_rng(seed)
        used, unused = rng.normal(size=(2, 40, 3))
        bold = rng.normal(size=(40, 5)) + used @ rng.normal(size=(3, 5))
        subj = mvpa.Subject.from_arrays(bold, runs=np.repeat(range(2), 20))
        return subj.add("$a", mvpa.Regressors(unused)).add("_b", mvpa.Regressors(used))

    model = mvpa.model("ridge", alpha=1.0)
    return mvpa.encoding.compare_spaces(list(map(simulate, range(6))), ["$a", "_b"], model=model)
