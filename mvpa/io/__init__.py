"""Studies from files, and simulated studies."""
