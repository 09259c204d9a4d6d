"""The daemon's side of work that a worker does."""
