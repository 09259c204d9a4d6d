"""Starting the daemon at login, through systemd or launchd."""
