from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from rota.core.outcomes import Reason, Trigger
from rota.engine.runs.admission import AdmissionAction, Candidate, admit
from rota.store.runs import Request

POLICIES = ["skip", "queue", "replace"]


def candidate(workflow, policy="skip", *, run=None, subject="", **more):
    return Candidate(Request(workflow, Trigger.SCHEDULE, "rota", subject, run=run), policy, **more)


def test_a_persons_turn_is_never_replaced():
    (decision,) = admit([candidate(1, "replace")], {(1, ""): Reason.REPLY}, 4)
    assert (decision.action, decision.evicts) == (AdmissionAction.SKIP, False)


def test_subjects_of_one_workflow_do_not_overlap():
    (decision,) = admit([candidate(1, subject="b")], {(1, "a"): Reason.OVERLAP}, 4)
    assert decision.action is AdmissionAction.START


def test_a_freed_slot_goes_to_the_run_that_has_waited_longest():
    decisions = admit(
        [candidate(1, run=7, needs_slot=True), candidate(2, needs_slot=True), candidate(3)], {}, 1
    )
    assert [each.action for each in decisions] == [
        AdmissionAction.START,
        AdmissionAction.WAIT,
        AdmissionAction.START,
    ]


@given(
    st.lists(st.sampled_from(POLICIES), min_size=4, max_size=4),
    st.sets(st.integers(0, 3)),
    st.lists(st.integers(0, 3), max_size=12),
    st.dictionaries(st.integers(0, 3), st.sampled_from([Reason.OVERLAP, Reason.REPLY, Reason.STOPPING])),
    st.integers(0, 3),
)
def test_no_lane_gets_two_runs_or_holds_two_and_slots_are_not_exceeded(policies, queued, fresh, busy, slots):
    offered = [candidate(each, policies[each], run=each + 1, needs_slot=True) for each in queued]
    offered += [candidate(each, policies[each], needs_slot=True) for each in fresh]
    decisions = admit(offered, {(each, ""): reason for each, reason in busy.items()}, slots)

    def by_key(action):
        pairs = zip(offered, decisions, strict=True)
        return Counter(each.request.workflow for each, decision in pairs if decision.action is action)

    assert max((by_key(AdmissionAction.START) + Counter(list(busy))).values(), default=0) <= 1
    assert max(by_key(AdmissionAction.WAIT).values(), default=0) <= 1
    assert by_key(AdmissionAction.START).total() <= slots
