"""How much of a workflow's past is kept when its `keep_runs` is not set."""

from rota.core.durations import DAY

USUALLY_KEPT = 20
RECENT = 7 * DAY
MOST_BYTES = 256 * 1024 * 1024  # Recent runs beyond USUALLY_KEPT are spared only up to this size.
