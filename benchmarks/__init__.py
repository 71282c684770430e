"""Time mvpa beside its peers: ``python -m benchmarks``."""
