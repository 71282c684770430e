"""Folds, the fold loop, tuning, scrambling and results."""
