"""The HTTP API. A handler parses, makes one call and renders."""
