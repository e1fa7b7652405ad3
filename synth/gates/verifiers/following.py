"""Verifies that a reply keeps to its row's constraints: those in its columns, or else in its prompt."""

from collections.abc import Callable
from typing import Any

from synth.gates.verifiers.base import PASSED, Case, Finding, Undecided, Verifier, failed
from synth.gates.verifiers.constraints import COLUMN, Constraint
from synth.gates.verifiers.kinds import LANGUAGES
from synth.gates.verifiers.wording import constraints_in

Arguments = dict[str, Any]


def _counted(kind: str, count: str, relation: str, *term: str) -> Callable[[Arguments], list[Constraint]]:
    """`relation` is the name of the argument that holds it, or else the relation itself."""

    def read(given: Arguments) -> list[Constraint]:
        number = int(given[count])
        bounds = {
            "at least": (number, None),
            "at most": (None, number),
            "less than": (None, number - 1),
            "more than": (number + 1, None),
            "exactly": (number, number),
        }[given.get(relation, relation)]
        return [Constraint(kind, *bounds, tuple(given[name].strip() for name in term))]

    return read


def _plain(kind: str, term: str | None = None) -> Callable[[Arguments], list[Constraint]]:
    return lambda given: [Constraint.from_row({"kind": kind, "terms": term and given[term]})]


def _first_word(given: Arguments) -> list[Constraint]:
    count, place = int(given["num_paragraphs"]), int(given["nth_paragraph"])
    return [
        Constraint("paragraphs", count, count),
        Constraint("paragraph_start", place, None, (given["first_word"],)),
    ]


_ENGLISH = Constraint("language", terms=("en",))
_YES_NO_MAYBE = tuple(f"My answer is {word}." for word in ("yes", "no", "maybe"))

IFEVAL: dict[str, Callable[[Arguments], list[Constraint]]] = {
    "capital_word_frequency": _counted("capital_words", "capital_frequency", "capital_relation"),
    "english_capital": lambda _: [Constraint("uppercase"), _ENGLISH],
    "english_lowercase": lambda _: [Constraint("lowercase"), _ENGLISH],
    "repeat_prompt": _plain("starts_with", "prompt_to_repeat"),
    "two_responses": _plain("two_responses"),
    "number_placeholders": _counted("placeholders", "num_placeholders", "at least"),
    "postscript": _plain("postscript", "postscript_marker"),
    "constrained_response": lambda _: [Constraint("one_of", terms=_YES_NO_MAYBE)],
    "json_format": _plain("json"),
    "multiple_sections": _counted("sections", "num_sections", "at least", "section_spliter"),
    "number_bullet_lists": _counted("bullets", "num_bullets", "exactly"),
    "number_highlighted_sections": _counted("highlights", "num_highlights", "at least"),
    "title": _plain("title"),
    "existence": _plain("keywords", "keywords"),
    "forbidden_words": _plain("forbidden_words", "forbidden_words"),
    "frequency": _counted("keyword_count", "frequency", "relation", "keyword"),
    "letter_frequency": _counted("letter_count", "let_frequency", "let_relation", "letter"),
    "response_language": _plain("language", "language"),
    "nth_paragraph_first_word": _first_word,
    "number_paragraphs": _counted("divided_paragraphs", "num_paragraphs", "exactly"),
    "number_sentences": _counted("sentences", "num_sentences", "relation"),
    "number_words": _counted("words", "num_words", "relation"),
    "no_comma": _plain("no_commas"),
    "end_checker": _plain("ends_with", "end_phrase"),
    "quotation": _plain("quoted"),
}
"""IFEval's instructions, by the last part of their ids, and how to read their `kwargs`."""


class Following(Verifier[list[Constraint]]):
    columns = (COLUMN, "instruction_id_list", "kwargs")
    needs = "constraints in its columns, or stated plainly in its prompt"

    def expected(self, case: Case) -> list[Constraint] | None:
        return in_columns(case) or constraints_in(case.request) or None

    def check(self, expected: list[Constraint], reply: str, case: Case) -> Finding:
        if unknown := [c.terms[0] for c in expected if c.kind == "language" and c.terms[0] not in LANGUAGES]:
            raise Undecided(f'The language "{unknown[0]}" cannot be told. Known: {", ".join(LANGUAGES)}.')
        faults = list(filter(None, (constraint.check(reply) for constraint in expected)))
        return failed("broken constraint", " ".join(faults)) if faults else PASSED


def in_columns(case: Case) -> list[Constraint]:
    """Raises `Undecided` for one that cannot be read. A column of constraints in free text is not ours."""
    own, ids, arguments = (case.data([name]) for name in Following.columns)
    try:
        rows = own if isinstance(own, list) else [own]
        constraints = [Constraint.from_row(row) for row in rows if isinstance(row, dict)]
    except ValueError as error:
        raise Undecided(f'The column "{COLUMN}": {error}') from None
    if ids is None:
        return constraints
    if not (isinstance(ids, list) and isinstance(arguments, list) and len(ids) == len(arguments)):
        raise Undecided('"instruction_id_list" and "kwargs" must be lists of one length.')
    for name, given in zip(ids, arguments, strict=True):
        if not (read := IFEVAL.get(str(name).rpartition(":")[2])):
            raise Undecided(f'"{name}" is none of the {len(IFEVAL)} instructions of IFEval.')
        try:
            constraints += read(given or {})
        except (LookupError, TypeError, ValueError, AttributeError):
            raise Undecided(f'The kwargs of "{name}" do not fit it: {given}') from None
    return constraints
