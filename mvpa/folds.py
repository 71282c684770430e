"""Builders of folds × samples arrays, in which 1 trains, 2 tests and 0 sits out."""

from mvpa.validation.fold_builders import (
    across,
    balance,
    contiguous,
    k_fold,
    leave_one_out,
    leave_two_out,
    odd_even,
)

__all__ = [
    "across",
    "balance",
    "contiguous",
    "k_fold",
    "leave_one_out",
    "leave_two_out",
    "odd_even",
]
