"""Gmail and IMAP, and what they share: reading a message, and writing a reply to it."""
