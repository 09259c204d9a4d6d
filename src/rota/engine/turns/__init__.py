"""The daemon's side of an agent's turn."""
