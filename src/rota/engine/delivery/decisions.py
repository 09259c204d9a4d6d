"""What the person does with a letter. Each is checked and written in one transaction, which settles races."""

from sqlite3 import Connection

from msgspec.structs import replace

from rota.core.actors import Actor, Level
from rota.core.clock import Clock
from rota.core.errors import Forbidden, Invalid, NotFound, Refused
from rota.core.outcomes import Outcome
from rota.core.redaction import Redactor
from rota.core.versions import Changed
from rota.engine.catalog import Catalog
from rota.engine.runs.outgoing import LONGEST_ANSWER, Envelope, answer_of, as_answer, envelope_of
from rota.engine.turns.worktrees import Worktrees
from rota.store import deliveries, outbox, turns
from rota.store.database import Store
from rota.store.deliveries import Delivery, Kind
from rota.store.turns import Turn


def find(db: Connection, ref: str, *kinds: Kind) -> Delivery:
    digits = ref.strip().lower().removeprefix("o")
    found = deliveries.get(db, int(digits)) if digits.isdecimal() and len(digits) < 19 else None
    if found is None or found.kind not in (kinds or (Kind.LETTER,)):
        raise NotFound(f"Nothing in the outbox is called {ref[:40]!r}. `rota outbox` lists what is there.")
    return found


async def post(store: Store, clock: Clock, ref: str, actor: Actor) -> Delivery:
    """Return it once it is posted, has failed, or must wait. A second yes shares the result of the first."""
    with store.transaction() as db:
        letter = find(db, ref)
        if letter.state != "pending":
            _require_held(letter)
            _require_standing(letter, actor)
            _require_no_newer_push(db, letter)
            outbox.approve(db, letter.id, actor.name, clock.now())
    await store.changed.until(
        lambda: not deliveries.is_pending(store.db, letter.id) or obstacle(store.db, letter)
    )
    return find(store.db, ref)


def obstacle(db: Connection, letter: Delivery) -> str | None:
    """What a pending letter waits for, which may be what the one ahead of it does."""
    first = deliveries.next_for(db, letter.kind, letter.target)
    return first.error if first else None


def discard(store: Store, clock: Clock, ref: str, actor: Actor) -> Delivery:
    """Also a letter that waits to go, or a message that its channel will not take."""
    with store.transaction() as db:
        letter = find(db, ref, Kind.LETTER, Kind.MESSAGE)
        if not (letter.state == "pending" and letter.error):
            _require_held(letter)
        if letter.kind is Kind.LETTER:
            _require_standing(letter, actor)
        outbox.discard(db, letter.id, actor.name, clock.now())
    return letter


def edit(store: Store, clock: Clock, catalog: Catalog, ref: str, body: str, actor: Actor) -> None:
    """One that was superseded while the person wrote is held again, beside the newer answer."""
    if len(body) > LONGEST_ANSWER:
        raise Invalid(f"The text has {len(body):,} characters. Shorten it to {LONGEST_ANSWER:,} or fewer.")
    if not as_answer(body):
        raise Invalid("The text is empty. To post nothing, use `rota outbox discard`.")
    letter = find(store.db, ref)
    _rewrite(store, clock, catalog, letter, body, envelope_of(letter), actor)


async def take_latest(
    store: Store, clock: Clock, catalog: Catalog, worktrees: Worktrees, ref: str, actor: Actor
) -> None:
    """Never done unasked, since the answer to a reply may be meant for the person alone."""
    db = store.db
    letter = find(db, ref)
    _require_held(letter)
    envelope = envelope_of(letter)
    turn = later_turn(db, letter, envelope)
    if turn is None or not (answer := answer_of(db, turn)):
        raise Refused(f"o{letter.id} has no later answer. Ask for one with `rota say TASK MESSAGE`.")
    if envelope.change:
        if not (work := await worktrees.snapshot(turn.task)):
            raise Refused(f"Task {turn.task} no longer has changes. Use `rota outbox discard o{letter.id}`.")
        envelope = replace(envelope, change=work[0], summary=work[1])
    _rewrite(store, clock, catalog, letter, answer, replace(envelope, turn=turn.id), actor)


def later_turn(db: Connection, letter: Delivery, envelope: Envelope) -> Turn | None:
    """The latest reply of the person's to the letter's run, if the agent has answered one since."""
    if envelope.task is None or envelope.turn is None:
        return None
    later = [turn for turn in turns.of_run(db, envelope.task, letter.run) if turn.id > envelope.turn]
    return later[-1] if later and later[-1].outcome is Outcome.SUCCESS else None


def _rewrite(
    store: Store,
    clock: Clock,
    catalog: Catalog,
    before: Delivery,
    body: str,
    envelope: Envelope,
    actor: Actor,
) -> None:
    body = as_answer(Redactor(catalog.equipment.secrets()).text(body))
    with store.transaction() as db:
        letter = find(db, f"o{before.id}")
        if letter.state != "superseded":
            _require_held(letter)
        if letter.body != before.body:
            raise Changed(f"o{letter.id} was edited meanwhile, so nothing was done.")
        outbox.rewrite(db, letter.id, body, replace(envelope, edited_by=actor.name, edited_at=clock.now()))


def _require_held(letter: Delivery) -> None:
    fates = {
        "pending": "is on its way",
        "sent": f"was already posted by {letter.decided_by}",
        "dropped": f"was already discarded by {letter.decided_by}",
        "superseded": "was superseded by a newer answer",
    }
    if letter.state in fates:
        raise Refused(f"o{letter.id} {fates[letter.state]}. `rota outbox` lists what waits.")


def _require_no_newer_push(db: Connection, letter: Delivery) -> None:
    gone = [each for each in outbox.newer_than(db, letter) if each.state in ("pending", "sent")]
    if gone and envelope_of(letter).change:
        raise Refused(
            f"o{gone[0].id} pushes newer changes to the same branch, which o{letter.id} would undo. "
            f"Copy what you need of its text, then use `rota outbox discard o{letter.id}`."
        )


def _require_standing(letter: Delivery, actor: Actor) -> None:
    if actor.level < Level.OWNER and envelope_of(letter).edited_by:
        raise Forbidden(f"o{letter.id} was edited, so only the owner may post or discard it.")
