"""Where work happens: on this computer, or on a worker."""
