"""Opening a workflow's sources, and telling what is new in them."""
