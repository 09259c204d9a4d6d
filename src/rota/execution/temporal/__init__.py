"""All that Rota asks of Temporal. Only `run_on` and `rota worker` load it."""
