"""Asking a model: its API, the conversation that it is sent, and what a request costs."""
