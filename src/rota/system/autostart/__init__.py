"""What Rota asks of the computer itself: a start at login, a desktop notice, and no idle sleep."""
