"""Built-in scramblers."""
