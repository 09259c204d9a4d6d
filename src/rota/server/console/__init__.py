"""The web console: pages drawn from the views. Whatever they change, they change through the API."""
