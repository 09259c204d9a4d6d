"""How other processes reach the daemon."""
