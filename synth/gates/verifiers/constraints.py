"""A demand on the form of a reply that can be checked without a model.

>>> rule = Constraint("words", most=50)
>>> rule.instruction("en")
'Use at most 50 words.'
>>> rule.check("Fine.") is None
True
>>> record.columns["constraints"] = [rule.to_row()]  # where --verify constraints finds it
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from synth.errors import suggest
from synth.gates.verifiers.kinds import KINDS, LANGUAGES
from synth.text import Language

COLUMN = "constraints"
"""The column that holds a row's constraints, each as `to_row` gives it. They bind its last reply."""

_AMOUNTS = {
    "en": ("exactly {least}", "between {least} and {most}", "at least {least}", "at most {most}"),
    "zh": ("恰好{least}", "{least}到{most}", "至少{least}", "不超过{most}"),
}


@dataclass(frozen=True, slots=True)
class Constraint:
    """`kind` is a key of `KINDS`, which says whether it takes bounds (both inclusive) and `terms`.

    Raises ValueError if the parts do not fit the kind.
    """

    kind: str
    least: int | None = None
    most: int | None = None
    terms: tuple[str, ...] = ()
    """The words, phrase, letter or language code that it is about."""

    def __post_init__(self) -> None:
        if not (kind := KINDS.get(self.kind)):
            raise ValueError(f'There is no constraint "{self.kind}". {suggest(self.kind, KINDS)}')
        bounds = [bound for bound in (self.least, self.most) if bound is not None]
        if kind.counted != bool(bounds):
            raise ValueError(f'"{self.kind}" {"needs" if kind.counted else "takes no"} least or most.')
        if any(type(bound) is not int or bound < 0 for bound in bounds) or bounds != sorted(bounds):
            raise ValueError(f'The bounds of "{self.kind}" must be whole numbers, least before most.')
        if kind.has_terms != bool(self.terms):
            raise ValueError(f'"{self.kind}" {"needs" if kind.has_terms else "takes no"} terms.')
        if not all(isinstance(term, str) and term.strip() for term in self.terms):
            raise ValueError(f'The terms of "{self.kind}" must be text.')

    def check(self, text: str) -> str | None:
        """What is wrong with the text, or None if it complies."""
        kind = KINDS[self.kind]
        found = kind.measure(text.strip(), self.terms, self.least or 0)
        if not kind.counted or self.kind == "paragraph_start":
            return None if found else f"Not followed: {self.instruction('en')}"
        if (self.least or 0) <= found <= (found if self.most is None else self.most):
            return None
        return f"Not followed: {self.instruction('en')} Found {found}."

    def instruction(self, language: Language) -> str:
        """One sentence that asks for it."""
        exactly, between, at_least, at_most = _AMOUNTS[language]
        amount = at_least if self.most is None else at_most if self.least is None else between
        amount = exactly if self.least == self.most else amount
        kind, chinese = KINDS[self.kind], language == "zh"
        if self.kind == "language":
            terms = LANGUAGES.get(self.terms[0], (self.terms[0],) * 2)[chinese]
        elif chinese:
            terms = "、".join(f"“{term}”" for term in self.terms)
        else:
            terms = ", ".join(f'"{term}"' for term in self.terms)
        return (kind.zh if chinese else kind.en).format(
            amount=amount.format(least=self.least, most=self.most),
            terms=terms,
            place=self.least,
            s="" if (self.least if self.most is None else self.most) == 1 else "s",
        )

    def to_row(self) -> dict[str, Any]:
        """Plain JSON. Every kind has the same keys, so that a column of them fits Parquet."""
        return {"kind": self.kind, "least": self.least, "most": self.most, "terms": list(self.terms)}

    @classmethod
    def from_row(cls, row: object) -> Self:
        """The reverse of `to_row`. Keys that are not needed may be left out."""
        if not isinstance(row, Mapping) or not {"kind"} <= row.keys() <= {"kind", "least", "most", "terms"}:
            raise ValueError('A constraint is an object with "kind", and any of least, most and terms.')
        terms = row.get("terms") or ()
        terms = tuple(terms) if isinstance(terms, list | tuple) else (terms,)
        return cls(str(row["kind"]), row.get("least"), row.get("most"), terms)
