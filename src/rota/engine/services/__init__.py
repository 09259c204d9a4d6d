"""Resident processes: kept running, and remembered across restarts."""
