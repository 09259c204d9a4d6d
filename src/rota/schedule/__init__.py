"""When things are due: cron, `@every` and rules in words, behind one type. Nothing here reads the clock."""
