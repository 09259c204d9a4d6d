"""The life of a run: admission, execution, and what follows from its end."""
