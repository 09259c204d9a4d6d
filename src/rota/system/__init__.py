"""The operating system: processes, git, terminals and starting at login."""
