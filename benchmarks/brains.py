"""Whole brains for the searchlight benchmarks, apart from the peers, whose imports take memory."""

from functools import cache

import numpy as np

import mvpa
from benchmarks.workloads import blocks

N_VOXELS = 40_080


@cache
def brain():
    """An ellipsoid of 40,080 voxels of 3 mm."""
    places = np.indices((46, 56, 42)).reshape(3, -1).T - np.array([22.4, 27.3, 20.6])
    nearest = np.argsort(np.linalg.norm(places / [21, 26, 19], axis=1))[:N_VOXELS]
    inside = np.isin(np.arange(len(places)), nearest).reshape(46, 56, 42)
    return mvpa.Mask(inside, np.diag([3.0, 3, 3, 1]))


@cache
def study(length=1):
    """96 betas, or with blocks of 9, 864 volumes: 8 classes, 12 runs."""
    return blocks(12, 8, length, N_VOXELS, signal=0.5)


def some(count):
    """Centres spread evenly through the brain."""
    return np.isin(np.arange(N_VOXELS), np.linspace(0, N_VOXELS - 1, count).astype(int))
