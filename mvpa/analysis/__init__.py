"""Analyses that build on the fold loop."""
