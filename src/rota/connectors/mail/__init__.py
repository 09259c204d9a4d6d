"""What the sources of mail share: reading a message, and writing a reply to it."""
