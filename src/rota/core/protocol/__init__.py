"""What the daemon and a runner say to each other, and the entries that a task is made of."""
