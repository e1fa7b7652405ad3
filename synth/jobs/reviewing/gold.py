"""Gold labelling: a random sample of the judged rows, labelled blind, that certifies a threshold.

`begin` fixes the size, the precision, the confidence and the order of the rows. Spot checks play no part.
The promise then survives whatever the labellers do:

| if they | then |
|---|---|
| stop early | Nothing is certified until every row of the round has a label. |
| skip a hard row | "unsure" is a label. If no one is sure, the row counts as bad, or a pair as a tie. |
| look, and go on | Up to three rounds, of 1, 2 and 4 times the size, take 70%, 20% and 10% of the risk. |
| change their minds | That counts only until the outcome of the row's round has been seen. |

Every fifth row goes to a second person, if there is one, and shows how far people agree. A row on which
people are split or unsure goes to another. The majority decides, and an even split is bad, or a tie.

If the run comes to judge other rows, the sample is no longer a random one, and a new one must be begun.
Labels belong to a row's content, so a row that is drawn again keeps them. The gold is saved in the run folder
as review-gold.jsonl, which `--gold` reads. For a recipe, all this is in the folder of its last judging step.
"""

import functools
import sqlite3
import time
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any, Literal, TypeAlias

import orjson

from judges.agreement import Agreement, labeller_agreement
from synth.errors import InputError
from synth.jobs.pairing.making import SOURCES
from synth.jobs.reviewing.labelling import Label, Plan, Tally, current_plan, tallies
from synth.jobs.reviewing.sample import draw, frame_if_ready, frame_of, lens_of
from synth.jobs.reviewing.stored import judged_folder
from synth.records import Message
from synth.run.folder import is_in_use, saved_summary
from synth.run.journal import line_of
from synth.run.reviews import GOLD as GOLD
from synth.run.reviews import content_key, opened, record_of
from synth.run.writer import write_whole

LARGEST = 5000
MAKING = ("generate", "fill")
"""The jobs that make the rows that they judge."""
TRIAL = ".trial"
"""The copy of a run, inside its folder, in which it is recalibrated."""
_ENDED = ("done", "incomplete", "uncertified", "exhausted", "collapsed")
_RESERVED = 300  # Seconds for which a row that one person is shown goes to no other, while there are more.
_SAID = ("role", "content", "tool_calls", "tool_call_id")

Stage: TypeAlias = Literal["unavailable", "new", "labelling", "complete", "decided", "stale"]


@dataclass(frozen=True)
class Outcome:
    """What a round of gold comes to."""

    certified: bool
    """Whether it certifies a threshold. If not, the data stays as it is."""
    applied: bool
    """Whether the run has been decided by it."""
    message: str
    threshold: float | None
    kept_before: int
    kept: int
    """At that threshold, in the judging job."""
    notes: list[str]


@dataclass(frozen=True)
class Progress:
    """It tells nothing of what the labels say, or of how they go with the scores."""

    stage: Stage
    """`complete`: ready to recalibrate. `decided`: that has been tried. `stale`: begin again."""
    message: str | None = None
    """Why it is unavailable or stale."""
    population: int = 0
    """The rows that reached the judge."""
    pairs: bool = False
    plan: Plan | None = None
    wanted: int = 0
    labelled: int = 0
    """Of the rows `wanted` by the end of this round."""
    disputed: int = 0
    people: dict[str, int] | None = None
    """How many rows each has labelled."""
    agreement: Agreement | None = None
    outcome: Outcome | None = None
    """Of the latest round that has one."""
    next_size: int | None = None
    """The rows that a further round would want in all, if there can be one."""


@dataclass(frozen=True)
class Item:
    """All that a labeller is sent."""

    item: int
    """Its place in the sample, from 1."""
    prompt: list[Message]
    answers: list[list[Message]]
    """One, to be labelled good or bad; or A and B."""
    tools: list[Any] | None
    source: str | None
    """What the answer should be faithful to, if the judge was shown one."""
    label: Label | None
    """What this person said before."""


def progress(folder: Path) -> Progress:
    if not (judged := judged_folder(folder)):
        return Progress(
            "unavailable", "No judge has scored this run's rows, so there is nothing to calibrate."
        )
    with opened(judged) as db:
        plan = current_plan(db)
        rows = tallies(db, plan) if plan else []
        look = "SELECT round, outcome FROM looks WHERE plan = ? ORDER BY round DESC"
        looked, outcome = (plan and db.execute(look, (plan.number,)).fetchone()) or (0, None)
    fault = why_not_now(judged)
    frame = None if fault else frame_of(judged)
    if not plan:
        if not frame or not frame.size:
            return Progress("unavailable", fault or "No row reached the judge as one answer or one pair.")
        return Progress("new", None, frame.size, lens_of(judged).pairs)
    labelled = sum(bool(row.votes) for row in rows)
    stage: Stage = "decided" if looked == plan.round else "complete" if labelled == len(rows) else "labelling"
    if frame and frame.digest != plan.frame:
        stage, fault = "stale", "The run has judged other rows since this sample was drawn. Begin a new one."
    people = [who for row in rows for who in row.votes]
    return Progress(
        stage=stage,
        message=fault,
        population=frame.size if frame else plan.population,
        pairs=plan.pairs,
        plan=plan,
        wanted=len(rows),
        labelled=labelled,
        disputed=sum(len(set(row.sure)) > 1 for row in rows),
        people={who: people.count(who) for who in sorted(set(people))},
        agreement=_agreement(tuple(tuple(row.sure) for row in rows if len(row.sure) > 1)),
        outcome=outcome and Outcome(**orjson.loads(outcome)),
        next_size=plan.next_size,
    )


def begin(folder: Path, size: int = 300, precision: float = 0.9, confidence: float = 0.9) -> Progress:
    """Draw the sample. It can be begun again only until its first label, or once it is stale."""
    if not (1 <= size <= LARGEST and 0 < precision < 1 and 0 < confidence < 1):
        raise InputError(
            f"The size must be from 1 to {LARGEST:,}, and precision and confidence between 0 and 1."
        )
    now, judged = progress(folder), gold_folder(folder)
    if now.stage == "unavailable" or why_not_now(judged):
        raise InputError(now.message or "")
    with opened(judged, write=True) as db:
        before = current_plan(db)
        if before and now.stage != "stale" and any(row.votes for row in tallies(db, before)):
            raise InputError("Labelling has begun, so the sample and its target stand. Finish this round.")
        # A new seed only for other rows: drawing again and again would let one choose the sample.
        frame = frame_of(judged)
        seed, number = int(frame.digest[:12], 16), before.number + 1 if before else 1
        plan = Plan(number, size, precision, confidence, seed, now.pairs, frame.size, frame.digest, 1)
        db.execute("INSERT INTO plans VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", astuple(plan))
        drawn = [
            (number, item, content_key(record), line_of(record.to_row()))
            for item, record in enumerate(draw(judged, plan.sizes[-1], seed), 1)
        ]
        db.executemany("INSERT INTO drawn VALUES (?, ?, ?, ?)", drawn)
    return progress(folder)


def extend(folder: Path) -> Progress:
    """Go on to the next round, once this one has an outcome."""
    now = progress(folder)
    if not (now.plan and now.stage == "decided"):
        raise InputError(now.message or "This round has no outcome yet. Label all its rows, and recalibrate.")
    if not now.next_size:
        raise InputError("This was the last round. Another would take more risk than the confidence allows.")
    with opened(gold_folder(folder), write=True) as db:
        db.execute("UPDATE plans SET round = ? WHERE number = ?", (now.plan.round + 1, now.plan.number))
    return progress(folder)


def next_item(folder: Path, who: str) -> Item | None:
    """The row for this person to label next. None if they have done all that they can in this round."""
    who, judged = _named(who), gold_folder(folder)
    with opened(judged, write=True) as db:
        plan = begun_plan(db)
        offers = "SELECT item FROM offers WHERE who != ? AND at > ?"
        taken = {item for (item,) in db.execute(offers, (who, time.time() - _RESERVED))}
        rows = [row for row in _open_rows(db, plan) if row.wants_more and who not in row.votes]
        if not (row := min(rows, key=lambda row: (row.item in taken, row.item), default=None)):
            return None
        db.execute("INSERT OR REPLACE INTO offers VALUES (?, ?, ?)", (who, row.item, time.time()))
    return item_at(folder, row.item, who)


def item_at(folder: Path, item: int, who: str) -> Item:
    """A row of the sample, as for going back to it."""
    judged = gold_folder(folder)
    with opened(judged) as db:
        plan = begun_plan(db)
        row = _row(tallies(db, plan), item)
        line = db.execute(
            "SELECT line FROM drawn WHERE plan = ? AND item = ?", (plan.number, item)
        ).fetchone()
    record = record_of(line[0])
    if plan.pairs:
        prompt, answers = record.messages, record.responses or []
    else:
        turns = record.conversation
        asked = max((at for at, turn in enumerate(turns, 1) if turn["role"] == "user"), default=0)
        prompt, answers = turns[:asked], [turns[asked:]]
    source = lens_of(judged).source(record)
    return Item(
        item, _said(prompt), list(map(_said, answers)), record.tools, source, row.votes.get(who.strip())
    )


def label(folder: Path, item: int, who: str, said: Label | None) -> Progress:
    """Store a person's label, in place of their earlier one. None takes that back."""
    who, judged = _named(who), gold_folder(folder)
    with opened(judged, write=True) as db:
        plan = begun_plan(db)
        row = _row(tallies(db, plan), item)
        if said is not None and said not in plan.labels:
            raise InputError(f'The label "{said}" is none of {", ".join(plan.labels)}.')
        if row not in _open_rows(db, plan):
            raise InputError("The outcome of this row's round has been seen, so its labels stand.")
        db.execute("INSERT INTO labels VALUES (NULL, ?, ?, ?, ?)", (row.key, who, said, time.time()))
    if (now := progress(folder)).stage == "complete":
        save(folder)
    return now


def save(folder: Path) -> Path:
    """Write the gold as it stands, and return the file. Rows that are still to do have no label in it."""
    judged = gold_folder(folder)
    with opened(judged, write=True) as db:  # One at a time.
        write_whole(judged / GOLD, [gold_text(db, begun_plan(db))])
    return judged / GOLD


def gold_text(db: sqlite3.Connection, plan: Plan) -> bytes:
    lines = db.execute("SELECT line FROM drawn WHERE plan = ? ORDER BY item", (plan.number,))
    return b"".join(
        line_of(orjson.loads(line) | {"label": row.decision(plan.pairs), "labels": row.sure})
        for row, (line,) in zip(tallies(db, plan), lines, strict=False)
    )


def under_way(folder: Path) -> str | None:
    """What a view should wait for, in place of `progress`. Both take long on a large run."""
    if not (judged := judged_folder(folder)):
        return None
    if _is_recalibrating(judged):
        return "The run is being recalibrated"
    return None if why_not_now(judged) or frame_if_ready(judged) else "The run's rows are being counted"


def gives_no_guarantee(folder: Path) -> bool:
    """Whether the job makes the rows or answers that it judges, so that gold can only set its threshold."""
    summary = saved_summary(judged_folder(folder) or folder)
    return summary.get("job") in MAKING or summary.get("pairs", {}).get("method") in SOURCES


def gold_folder(folder: Path) -> Path:
    """The folder that holds a run's gold."""
    if judged := judged_folder(folder):
        return judged
    raise InputError(progress(folder).message or "")


def begun_plan(db: sqlite3.Connection) -> Plan:
    if plan := current_plan(db):
        return plan
    raise InputError("No gold sample has been drawn for this run. Begin one.")


def why_not_now(judged: Path) -> str | None:
    """What stands against drawing from the run, or deciding it anew."""
    if _is_recalibrating(judged):
        return "The run is being recalibrated. Its gold has the outcome once that ends."
    status = saved_summary(judged)["status"]
    if status in _ENDED:
        return None
    if status == "running" and is_in_use(judged):
        return "The job is still running. Gold is drawn from all its rows, so wait for it to end."
    return "The job has not judged all its rows, and gold is drawn from all. Resume it first."


def _is_recalibrating(judged: Path) -> bool:
    return (judged / TRIAL).exists() and is_in_use(judged)


def _open_rows(db: sqlite3.Connection, plan: Plan) -> list[Tally]:
    rows, seen = tallies(db, plan), _seen(db, plan)
    standing = {row.key for row in rows[:seen]}
    return [row for row in rows if row.key not in standing]


def _seen(db: sqlite3.Connection, plan: Plan) -> int:
    """How many rows are in rounds whose outcome is known."""
    last = db.execute("SELECT max(round) FROM looks WHERE plan = ?", (plan.number,)).fetchone()[0]
    return plan.sizes[last - 1] if last else 0


def _row(rows: list[Tally], item: int) -> Tally:
    if not 1 <= item <= len(rows):
        raise InputError(f"This round has the items 1 to {len(rows):,}.")
    return rows[item - 1]


@functools.lru_cache(maxsize=8)
def _agreement(ratings: tuple[tuple[Label, ...], ...]) -> Agreement | None:
    return labeller_agreement(ratings)


def _said(turns: list[Message]) -> list[Message]:
    return [{key: turn[key] for key in _SAID if key in turn} for turn in turns]


def _named(who: str) -> str:
    if not who.strip():
        raise InputError("A label needs the name of who gives it.")
    return who.strip()
