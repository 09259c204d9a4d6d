"""Named secrets, where each may be sent, and the one way to send one."""
