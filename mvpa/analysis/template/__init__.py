"""The analyses behind ``mvpa.template``."""
