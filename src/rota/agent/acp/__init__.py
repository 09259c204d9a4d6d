"""Runs an outside agent through a turn, over the Agent Client Protocol."""
