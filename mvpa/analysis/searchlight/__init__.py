"""The engine behind ``mvpa.searchlight``."""
