"""Who may come in over the network."""
