"""Every sentence, label and reason that a client shows, built once."""
