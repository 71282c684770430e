"""The plugin contracts, pipelines and the registry."""
