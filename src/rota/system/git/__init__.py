"""Worktrees, the person's repositories and mirrors of a forge's. Everything here blocks."""
