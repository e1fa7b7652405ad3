"""Verifies a final answer: against a reference, or by agreement among samples."""

import re
from collections.abc import Sequence

from synth.gates.verifiers.base import (
    PASSED,
    REFERENCES,
    SKIPPED,
    Case,
    Finding,
    Undecided,
    Verifier,
    failed,
    undecided,
)
from synth.gates.verifiers.maths import answer_given, final_answer
from synth.gates.verifiers.values import equal

NO_ANSWER = failed("no final answer", "The reply ends on no number or formula.")
_CONTINENTAL = re.compile(r"-?(?:\d{1,3}(?:[. \xa0\u202f]\d{3}){1,9}(?:,\d{1,9})?|\d{1,20},\d{1,2})")
_SHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]?")


class Maths(Verifier[list[str]]):
    needs = "a reference that ends on a number or a formula"

    def __init__(self, column: str | None) -> None:
        self.columns = (column,) if column else REFERENCES

    def expected(self, case: Case) -> list[str] | None:
        texts = [_respelled(text.strip()) for text in case.texts(self.columns)]
        return [
            answer for each in texts for text in each if (answer := final_answer(text, case.request))
        ] or None

    def check(self, expected: list[str], reply: str, case: Case) -> Finding:
        if (found := answer_given(reply, case.request)) is None:
            return NO_ANSWER
        verdicts = [equal(answer, found) for answer in expected]
        if any(verdicts):
            return PASSED
        if None in verdicts:
            raise Undecided(f"Too costly to compare with {expected[0]}: {found}")
        return failed("wrong answer", f"The reference has {expected[0]}, and the reply {found}")


def _respelled(reference: str) -> list[str]:
    """What a spreadsheet's cell may mean. 12,5 is a decimal or a list; 1.500 stays one and a half."""
    if _SHEET_ERROR.fullmatch(reference):
        return []
    if _CONTINENTAL.fullmatch(reference) and not (reference.count(".") == 1 and reference[-4] == "."):
        return [re.sub(r"[.\s]", "", reference).replace(",", "."), reference]
    return [reference]


def by_majority(replies: Sequence[str], question: str) -> list[Finding]:
    """A finding for each reply to one question. Those pass whose final answer more than half of all give."""
    if len(replies) < 2 or 2 * sum(final_answer(text, question) is not None for text in replies) < len(
        replies
    ):
        return [SKIPPED] * len(replies)
    answers = [answer_given(text, question) for text in replies]
    camps: dict[str, list[int]] = {}
    for at, answer in enumerate(answers):
        if answer is not None:
            camps.setdefault(next((other for other in camps if equal(other, answer)), answer), []).append(at)
    leading, members = max(camps.items(), key=lambda camp: len(camp[1]))
    votes = f"{len(members)} of {len(replies)} answers"
    if 2 * len(members) <= len(replies):
        return [Finding("undecided", "no majority", f"At most {votes} agree.")] * len(replies)

    def dissent(answer: str | None) -> Finding:
        if answer is None:
            return NO_ANSWER
        if equal(leading, answer) is None:
            return undecided(f"Too costly to compare with {leading}: {answer}")
        return failed("outvoted", f"{votes} give {leading}, and this one {answer}")

    return [PASSED if at in members else dissent(answer) for at, answer in enumerate(answers)]
