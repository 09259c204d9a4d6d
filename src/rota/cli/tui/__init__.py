"""The full-screen terminal client. It prints the daemon's words, and reaches it only through `client`."""
