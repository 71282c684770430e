"""The plots of `mvpa.plot`."""
