"""The analyses behind ``mvpa.encoding``."""
