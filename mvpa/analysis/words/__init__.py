"""The analyses behind ``mvpa.words``."""
