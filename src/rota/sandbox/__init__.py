"""The trust boundary: which calls may go ahead, and what a command can reach."""
