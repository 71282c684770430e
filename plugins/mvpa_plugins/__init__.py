"""The built-in plugins. They use the public names of mvpa alone."""
