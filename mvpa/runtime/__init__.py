"""The machine: threads, memory and progress."""
