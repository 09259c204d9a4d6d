"""The daemon as clients meet it: its listeners, authentication, API, views and console."""
