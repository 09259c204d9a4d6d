"""Getting what is queued out of the door, with durable retry."""
