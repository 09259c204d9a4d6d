"""The built-in agent: its loop, and what it remembers."""
