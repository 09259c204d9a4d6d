"""Sending what is queued, with retries that survive a restart."""
