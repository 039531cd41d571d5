"""What people decide about a session. The next run acts on it."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from msgspec import UNSET, structs

from reach_flow.control.given_inputs import paths_from_root
from reach_flow.control.opening import secrets_of
from reach_flow.control.reading import SessionReader
from reach_flow.core import addresses
from reach_flow.core.errors import SessionBusy, UsageError, WorkflowError
from reach_flow.core.names import listed
from reach_flow.core.secrets import Secrets, guess_secrets, masked
from reach_flow.core.units import format_time
from reach_flow.core.values import Json, decode, encode
from reach_flow.engine.steering import clear_effect, void_checkpoint
from reach_flow.steps.registry import Kinds
from reach_flow.store.checkpoint import Checkpoint
from reach_flow.store.decisions import Decision, answer_to, recording
from reach_flow.store.journal import Journal
from reach_flow.store.queries import Queries, Row
from reach_flow.store.recall import forget_history
from reach_flow.store.sessions import Hold, ask_to_stop, find_session, saving
from reach_flow.workflow.inputs import Input, bind_inputs, inputs_from_data
from reach_flow.workflow.loader import load_workflow
from reach_flow.workflow.project import locate_project

_POLL_SECONDS = 0.05
_LONGEST_STOP_SECONDS = 60


def decide(reader: SessionReader, step: str, decision: Decision, inputs: dict[str, Json]) -> list[Row]:
    """Approve or reject. Needs no hold, so it works while other branches of the session run."""
    session, statements, decided = reader.session, [], []
    secrets = _secrets(reader)
    comment = decision.comment and secrets.mask(decision.comment)

    # The items of a loop mostly ask for the same.
    @cache
    def sealed_inputs(declarations: bytes) -> str:
        declared = inputs_from_data(decode(declarations)) if decision.verb == "approve" else {}
        return secrets.seal(_bound(declared, dict(paths_from_root(inputs, declared, reader.root)))).decode()

    for address, asked in open_questions(reader, step).items():
        if asked["deadline"] is not None and time.time() > asked["deadline"]:
            message = f"the approval {address} expired at {format_time(asked['deadline'])}"
            raise UsageError(message, fix="run the session again; once it has failed for that, it asks anew")
        given = sealed_inputs(encode(asked["inputs"]))
        answer = structs.replace(
            decision, address=address, question=asked["id"], inputs=given, comment=comment
        )
        statements.append(recording(session.number, answer))
        decided.append({"step": address, "decision": decision.verb, "message": asked["message"]})
    reader.database.commit(statements)
    return decided


def _bound(declared: dict[str, Input], given: dict[str, Json]) -> dict[str, Json]:
    try:
        return bind_inputs(declared, given, "-i NAME=VALUE")
    except WorkflowError as error:
        # Their positions are in the stored question, not in a file.
        raise WorkflowError(structs.replace(fault, position=None) for fault in error.faults) from None


def open_questions(reader: SessionReader, step: str) -> dict[str, Json]:
    session, outer = reader.session, reader.address_of(step)
    rows = Queries(reader.database).notes(session.number, outer)
    asked = {
        row["address"]: note
        for row in rows
        if isinstance(note := masked(row["note"]), dict) and "message" in note
    }
    undecided = {
        address: note
        for address, note in asked.items()
        if not answer_to(reader.database, session.number, address, note["id"])
    }
    # A decision that no run has acted on, or a rejection, can be changed by naming its very step.
    chosen = {outer: asked[outer]} if outer in asked else undecided or (asked if len(asked) == 1 else {})
    if not chosen:
        where = f"{outer} does not wait" if outer else f'nothing in the session "{session.id}" waits'
        fix = f"see `reach-flow show {session.id}`; to have a step asked anew, run with --rerun STEP"
        raise UsageError(f"{where} for approval", fix=fix)
    if not outer and len(chosen) > 1:
        raise UsageError(f"{len(chosen):,} approvals wait", fix=f"name a loop, or one of {listed(chosen)}")
    return chosen


def resolve(reader: SessionReader, step: str, decision: Decision, output: Json = UNSET) -> list[str]:
    """Settle unknown effects, or set results by hand. Returns the addresses."""
    outer = reader.address_of(step)
    stored = None if output is UNSET else _secrets(reader).seal(output)
    with _held(reader) as journal:
        chosen = _to_resolve(journal, outer, decision.verb)
        for address in chosen:
            _resolve_one(journal, address, decision, stored)
            journal.queue(recording(journal.session.number, structs.replace(decision, address=address)))
        if journal.session.status == "succeeded":
            journal.session.status = "paused"
            journal.queue(saving(journal.session))
    return chosen


def _to_resolve(journal: Journal, outer: str, verb: str) -> list[str]:
    rows = [
        row
        for row in journal.checkpoints.values()
        if addresses.is_within(row.address, outer) and row.shelved != "retired"
    ]
    known = {row.address for row in rows}
    effects = [each for each in journal.effects.values() if addresses.is_within(each.address, outer)]
    unknown = [
        each.address
        for each in effects
        if each.state == "unknown" and (each.address in known or each.address not in journal.checkpoints)
    ]
    own = journal.checkpoints.get(outer)
    if unknown:
        return unknown
    if own and own.role == "loop":
        failed = [
            row for row in rows if row.pattern == f"{own.pattern}[]" and row.status in ("failed", "tolerated")
        ]
        if not failed:
            raise UsageError(
                f"no item of {outer} is unknown or has failed", fix=f"name one, as in '{outer}[KEY]'"
            )
        return [row.address for row in failed]
    if own is None:
        raise UsageError(f"nothing in {outer} is unknown", fix="name a step or item inside it")
    if own.note and b'"message"' in own.note:
        raise UsageError(f"{outer} is an approval", fix="use `approve` or `reject`")
    if verb == "retry" and any(effect.state in ("happened", "done") for effect in effects):
        raise UsageError(f"{outer} has happened", fix=f"to repeat it, run with --rerun '{outer}'")
    return [outer]


def _resolve_one(journal: Journal, address: str, decision: Decision, output: bytes | None) -> None:
    effect, checkpoint = journal.effects.get(address), journal.checkpoints.get(address)
    reason, state = f"{decision.person} resolved it", "skipped" if decision.verb == "skip" else "done"
    if decision.verb == "retry":
        _reopen(journal, address, reason)
    elif effect:
        effect.state, effect.doubt, effect.reply = state, None, b"[%s,null]" % (output or b"null")
        journal.save_effect(effect)
        if checkpoint:
            void_checkpoint(journal, checkpoint, reason)
    elif checkpoint:
        if checkpoint.role != "work":
            checkpoint = Checkpoint(address, checkpoint.pattern, "work", "succeeded", started_at=time.time())
        checkpoint.status, checkpoint.by_hand, checkpoint.revivable = "succeeded", state, True
        checkpoint.void = checkpoint.error = checkpoint.note = checkpoint.files = checkpoint.shelved = None
        checkpoint.output, checkpoint.extras = output or b"null", None
        journal.save(checkpoint)


def _reopen(journal: Journal, address: str, reason: str) -> None:
    if effect := journal.effects.get(address):
        clear_effect(journal, effect)
    checkpoint = journal.checkpoints.get(address)
    if checkpoint and checkpoint.role == "work":
        void_checkpoint(journal, checkpoint, reason)
        forget_history(journal, address)
    elif checkpoint:
        for inner in journal.checkpoints.values():
            if inner.status == "tolerated" and addresses.is_within(inner.address, address):
                inner.status = "failed"
                journal.save_state(inner)


@contextmanager
def _held(reader: SessionReader) -> Iterator[Journal]:
    with Hold(reader.database, reader.session.id):
        journal = Journal(reader.database, find_session(reader.database, reader.session.id) or reader.session)
        yield journal
        journal.commit()


def _secrets(reader: SessionReader) -> Secrets:
    """Those of the session's workflow, as far as they are known here: a person may type one."""
    project = locate_project(None, reader.root if reader.root.is_dir() else None, reader.project.state)
    try:
        return secrets_of(
            project, load_workflow(project.root / reader.session.path, project, Kinds(), reader.session.model)
        )
    except UsageError:
        return Secrets(guess_secrets(project.environment))


def cancel(reader: SessionReader, decision: Decision) -> str:
    """Returns the status afterwards. A live run stops as it would on SIGTERM."""
    deadline = time.monotonic() + _LONGEST_STOP_SECONDS
    while True:
        try:
            with Hold(reader.database, reader.session.id):
                session = find_session(reader.database, reader.session.id) or reader.session
                if session.status != "succeeded":
                    session.status, session.error = "cancelled", None
                    reader.database.commit([saving(session), recording(session.number, decision)])
                return session.status
        except SessionBusy:
            if time.monotonic() > deadline:
                raise
            ask_to_stop(reader.database, reader.session.id)
            time.sleep(_POLL_SECONDS)
