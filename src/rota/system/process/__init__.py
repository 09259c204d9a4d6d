"""Child processes: starting them, keeping their output, and making sure that they end."""
