from zoneinfo import ZoneInfo

from hypothesis import given
from hypothesis import strategies as st

from rota.engine.due_times import decide
from rota.schedule.parsing import parse
from tests.support.clock import at

SCHEDULES = ["*/5 * * * *", "30 2 * * *", "@every 97s", "weekdays at 9am", ["@hourly", "@every 40m"]]


@given(
    st.sampled_from(SCHEDULES),
    st.sampled_from([60, 3600, float("inf")]),
    st.lists(st.floats(-3600, 200_000) | st.floats(0, 90), max_size=15),
)
def test_however_the_clock_moves_each_time_is_accounted_for_once(schedule, lateness, steps):
    start = cursor = now = furthest = at("2027-03-12T00:00Z")
    timetable = parse(schedule, local_zone=ZoneInfo("America/New_York")).armed_at(start)
    accounted = 0
    for step in steps:
        now += step
        furthest = max(furthest, now)
        missed, to_run = decide(timetable, cursor, now=now, lateness=lateness)
        for times in filter(None, (missed, to_run)):
            assert cursor < times.first <= times.last <= now
            accounted, cursor = accounted + times.how_many, times.last
        assert not missed or now - missed.last > lateness
        assert not to_run or now - to_run.first <= lateness + 0.001
    assert accounted == timetable.count_between(start, furthest)
