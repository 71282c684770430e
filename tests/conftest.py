import json
import os
from pathlib import Path

import numpy as np
import pytest

import mvpa
from mvpa_plugins.models import first_use

# What a test exercises must not depend on whether another has compiled the kernels.
first_use._SPARE_SECONDS = 0


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets. Without it tests skip, except in CI."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("MVPA_TEST_DATA", default))
    if not folder.is_dir():
        stop = pytest.fail if os.environ.get("MVPA_REQUIRE_TEST_DATA") else pytest.skip
        stop("the public data sets are missing; set MVPA_TEST_DATA to their folder")
    return folder


@pytest.fixture(scope="session")
def haxby(data):
    """One slice of subject 1 of Haxby et al. (2001), raw."""
    folder = data / "haxby_slice"
    return mvpa.load_subject(
        folder / "bold.nii.gz",
        mask=folder / "mask.nii.gz",
        labels=folder / "attributes_literal.txt",
    )


@pytest.fixture(scope="session")
def princeton(data):
    """What the Princeton toolbox gives on that slice."""
    return json.loads((data / "princeton" / "haxby_slice_reference.json").read_text())


@pytest.fixture(scope="session")
def make_subject():
    """Make a seeded block design with a pattern planted for each class."""

    def make(features=20, runs=4, classes=3, repeats=2, length=3, signal=0.5, seed=0, **options):
        rng = np.random.default_rng(seed)
        order = np.concatenate([rng.permutation(classes * repeats) % classes for _ in range(runs)])
        labels = np.repeat(order, length)
        pattern = rng.standard_normal((len(labels), features))
        pattern += signal * rng.standard_normal((classes, features))[labels]
        design = {
            "labels": labels,
            "runs": np.arange(len(labels)) // (len(labels) // runs),
            "blocks": np.arange(len(labels)) // length,
        }
        return mvpa.Subject.from_arrays(pattern, **(design | options))

    return make
