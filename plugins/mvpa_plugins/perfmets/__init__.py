"""Built-in performance metrics."""
