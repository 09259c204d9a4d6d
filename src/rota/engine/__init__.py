"""Deciding and recording: what is due or new, what starts, what it may spend, and what goes out."""
