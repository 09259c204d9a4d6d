"""Bringing jobs over from a crontab or a harness.toml."""
