"""The checks behind `check_plugin`, a module for each kind of plugin."""
