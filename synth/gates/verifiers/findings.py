"""What all the verifiers found about one reply."""

import statistics
from typing import Any

from synth.gates.verifiers.base import Finding, Status
from synth.records import Drop

KEYS = ("verified", "closeness")
"""Where findings stand in a row's `meta`."""


class Findings(dict[str, Finding]):
    """By the name of the verifier."""

    @property
    def status(self) -> Status:
        """The worst of them, among those that applied."""
        found = {finding.status for finding in self.values()}
        order: tuple[Status, ...] = ("failed", "undecided", "passed")
        return next((status for status in order if status in found), "skipped")

    @property
    def decisive(self) -> str:
        """The first verifier that gives the reply its `status`."""
        return next(name for name, finding in self.items() if finding.status == self.status)

    @property
    def drop(self) -> Drop | None:
        return self[self.decisive].drop if self else None

    @property
    def scores(self) -> dict[str, float]:
        return {name: finding.score for name, finding in self.items() if finding.score is not None}

    @property
    def closeness(self) -> float:
        return statistics.fmean(self.scores.values() or [0])

    def note(self, meta: dict[str, Any]) -> None:
        if not self:
            return
        meta["verified"] = {name: finding.status for name, finding in self.items()}
        meta.pop("closeness", None)
        if scores := self.scores:
            meta["closeness"] = scores
