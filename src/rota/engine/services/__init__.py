"""Long-running processes: kept running, and remembered across restarts."""
