"""Running a prompt through an outside agent's own command, on a terminal."""
