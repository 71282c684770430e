"""Built-in train/test pairs."""
