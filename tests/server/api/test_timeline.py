from rota.core.durations import MINUTE
from rota.core.outcomes import Outcome, Trigger
from rota.server.views.timeline import timeline
from rota.server.views.workflows import all_workflows
from rota.store import runs


def record(world, name, outcomes, *, apart):
    """Runs that were due so far apart, the last of them just now."""
    definition, now = world.engine.catalog.find(name), world.engine.clock.now()
    with world.engine.store.transaction() as db:
        for place, outcome in enumerate(outcomes, 1):
            due = now - (len(outcomes) - place) * apart
            request = runs.Request(definition.id, Trigger.SCHEDULE, "rota", due=due, stands_for=1)
            runs.create(db, request, definition.revision, None, outcome, None, due)


async def test_one_failure_stands_out_of_a_run_a_minute_and_a_busier_workflow_says_what_is_left_out(world):
    await world.start(
        '[workflow.minutely]\ncommand = "true"\nschedule = "* * * * *"\n'
        '[workflow.restless]\ncommand = "true"\nschedule = "@every 10s"'
    )
    well = [Outcome.SUCCESS] * 600
    record(world, "minutely", [*well, Outcome.FAILED, *well], apart=MINUTE)
    record(world, "restless", well * 3, apart=10)

    minutely, restless = timeline(world.server.views, all_workflows(world.server.views)).tracks

    assert [each.colour for each in minutely.stretches] == ["green", "red", "green", "blue"]
    assert minutely.stretches[1].run == 601
    assert minutely.stretches[1].words.endswith(": 29 succeeded and 1 failed")
    assert (minutely.words, minutely.unread) == ("1,200 succeeded and 1 failed; due 1,440 times", 0)
    assert restless.words == "1,500 succeeded in its latest 1,500 records; due 8,640 times"
    assert restless.unread == restless.stretches[0].start > 0
