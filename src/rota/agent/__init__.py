"""Agents: the built-in one, outside ones, and their tools. Nothing else imports a model's SDK."""
