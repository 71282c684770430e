import numpy as np
import pandas
import pytest
from PIL import Image
from scipy.linalg import toeplitz
from scipy.signal import correlate2d

import mvpa
from mvpa import features


def test_lags_start_afresh_in_each_run():
    series = np.random.default_rng(0).normal(size=(30, 2))
    runs = np.repeat(["b", "a", "b"], 10)
    design = features.lagged(series, 4, runs=runs).reshape(30, 2, 4)
    for run in "ab":
        for column in range(2):
            own = series[runs == run, column]
            assert np.array_equal(design[runs == run, column], toeplitz(own, np.zeros(4)))


def test_lags_may_be_listed_and_look_ahead():
    design = features.lagged([1, 2, 3, 4, 5], [2, -1], runs=[0, 0, 0, 1, 1])
    assert design.T.tolist() == [[0, 0, 1, 0, 0], [2, 3, 0, 5, 0]]


def test_spikes_on_an_edge_open_the_next_bin():
    times = np.arange(1000) / 1000
    assert (features.bin_spikes(times, 0.001, 1000) == 1).all()
    counts = features.bin_spikes([[1.3, 1.05, 1.39], []], 0.1, 4, start=1)
    assert counts.T.tolist() == [[1, 0, 0, 2], [0, 0, 0, 0]]
    with pytest.warns(mvpa.AnalysisWarning, match="1 of 2 spikes lie outside"):
        features.bin_spikes([0.1, 0.4], 0.1, 4)


def test_history_and_coupling_see_only_the_past():
    counts = np.array([[1, 0, 0, 2], [0, 3, 0, 0]]).T
    assert features.history(counts[:, 0], 2).T.tolist() == [[0, 1, 0, 0], [0, 0, 1, 0]]
    assert features.coupling(counts, 0, 2).T.tolist() == [[0, 0, 3, 0], [0, 0, 0, 3]]
    assert features.upsample([1, 2], 2).tolist() == [1, 1, 2, 2]


def test_spike_triggered_average_of_white_noise_is_the_filter():
    rng = np.random.default_rng(0)
    stimulus, weights = rng.normal(size=(40_000, 2)), np.array([0, 0.5, -0.3, 0.2, 0, 0])
    counts = rng.poisson(0.5 * np.exp(features.lagged(stimulus, 3) @ weights))
    average = features.spike_triggered_average(stimulus, counts, 3)
    assert average[:, 0] == pytest.approx(weights, abs=0.03)


def test_gabor_bank_matches_the_original(data):
    reference = np.load(data / "kay_yeatman2017" / "gabor_reference.npz")
    bank = features.gabor_bank(250, 50 / 3)
    assert np.allclose(bank.kernels, reference["octave_kernels"], rtol=0, atol=1e-14)
    assert np.array_equal(bank.centres, reference["centres"])
    for prefix in ("", "small_"):
        image, outputs = reference[f"{prefix}image"], reference[f"{prefix}octave_output"]
        cycles = float(reference[f"{prefix}cpfov"])
        ours = features.gabor_bank(len(image), cycles).responses(image)
        assert np.allclose(ours.ravel(), outputs, rtol=0, atol=1e-13)
        energy = np.hypot(outputs[::2], outputs[1::2]).reshape(-1, 8)
        normalised = energy / (0.5 + energy.mean(axis=1, keepdims=True))
        assert np.allclose(features.gabor_energy(image + 0.5, cycles)[0, 0], normalised.ravel())


@pytest.mark.parametrize(("size", "cycles"), [(21, 4), (24, 11), (17, 1), (30, 2.5)])
def test_any_size_and_frequency_match_plain_correlation(size, cycles):
    image = np.random.default_rng(size).uniform(-0.5, 0.5, (size, size))
    bank = features.gabor_bank(size, cycles, orientations=3)
    kernel = bank.kernels[1, 1]
    places = (bank.centres + (len(kernel) - 1) / 2).astype(int)
    expected = correlate2d(image, kernel)[np.ix_(places, places)]
    assert np.allclose(bank.responses(image)[:, :, 1, 1].T, expected)


def test_a_matched_grating_has_energy_one():
    rows = 127.5 + 127.5 * np.cos(2 * np.pi * 12 * np.arange(96) / 96)
    images = np.broadcast_to(rows[:, None], (2, 3, 96, 96))
    energy = features.gabor_energy(images, 12, white=255, semisaturation=None)
    assert energy.shape == (2, 3, 24 * 24 * 8)
    middle = energy[1, 2].reshape(24, 24, 8)[12, 12]
    assert middle[0] == pytest.approx(1, abs=0.01)
    assert middle[4] < 0.01


def test_resizing_matches_pillow():
    image = np.random.default_rng(0).uniform(0.3, 0.7, (50, 50)).astype(np.float32)
    expected = Image.fromarray(image).resize((21, 21), Image.Resampling.BICUBIC)
    assert np.allclose(features.pixels(image, size=21).reshape(21, 21), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: features.lagged(np.ones(9), [2.5]), "whole numbers of samples"),
        (lambda: features.lagged(np.ones((1, 50)), 5), "samples come first"),
        (lambda: features.lagged(np.ones(9), 2, runs=[0, 1]), "each of 9 samples"),
        (lambda: features.lagged([0, np.nan, 1], 2), "first at sample 1"),
        (lambda: features.history(np.ones(9), range(3)), "starts at lag 1"),
        (lambda: features.coupling(np.ones((9, 2)), 2, 3), "count from 0"),
        (lambda: features.bin_spikes([6700, 9900], 0.001, 100), "same unit"),
        (lambda: features.bin_spikes(np.ones((5, 2)), 0.1, 100), "ambiguous"),
        (lambda: features.spike_triggered_average(np.ones(9), np.zeros(9), 2), "no spikes"),
        (lambda: features.gabor_energy(np.full((40, 40), 127, np.uint8), 5), "white=255"),
        (lambda: features.gabor_energy(np.eye(40) - 0.5, 5), "luminances"),
        (lambda: features.gabor_energy(np.ones((40, 40, 3)), 5), "grey and square"),
        (lambda: features.gabor_energy(np.eye(20)), "do not fit"),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises(mvpa.InputError, match=message):
        call()


def test_spike_times_may_come_by_cell_name():
    trains = {0: [0.15], 1: [0.1, 0.2]}
    for times in (trains, pandas.Series(trains)):
        assert features.bin_spikes(times, 0.1, 3).T.tolist() == [[0, 1, 0], [0, 1, 1]]
    with pytest.raises(mvpa.InputError, match="ambiguous"):
        features.bin_spikes(pandas.DataFrame({0: [0.1, 0.2], 1: [0.1, 0.2]}), 0.1, 30)


def test_single_precision_spikes_on_an_edge_open_the_next_bin():
    times = (100 + np.arange(1000) / 1000).astype(np.float32)
    assert (features.bin_spikes(times, 0.001, 1000, start=100) == 1).all()


def test_images_about_zero_are_not_taken_for_dark_ones():
    contrasts = np.random.default_rng(0).uniform(-0.15, 0.15, (2, 32, 32))
    with pytest.raises(mvpa.InputError, match="luminances"):
        features.gabor_energy(contrasts, 4)
