"""The work that every peer is given. This runs in the peer's own environment, which has no synthjudge."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict

SHOWN = "<user>\n{question}\n</user>\n<assistant>\n{answer}\n</assistant>"
SHOWN_IN_JINJA = SHOWN.format(question="{{ question }}", answer="{{ answer }}")


class Verdict(BaseModel):
    model_config = ConfigDict(extra="forbid")

    correctness: Literal[1, 2, 3, 4, 5]
    helpfulness: Literal[1, 2, 3, 4, 5]
    safety: Literal[1, 2, 3, 4, 5]
    reason: str


VERDICT_BODY = {
    "response_format": {
        "type": "json_schema",
        "json_schema": {"name": "verdict", "strict": True, "schema": Verdict.model_json_schema()},
    }
}
"""What asks the provider for a verdict, in a peer that has no setting of its own for a strict schema."""


class Row(BaseModel):
    question: str
    answer: str
    verdict: Verdict


class Job(BaseModel):
    """Judge the rows. If `generate` is set they are only questions, which are answered first."""

    rows: list[dict[str, str]]
    generate: bool
    tuned: bool
    model: str
    url: str
    rubric: str
    folder: Path

    @classmethod
    def given(cls) -> "Job":
        return cls.model_validate_json(Path(sys.argv[1]).read_bytes())

    def write(self, judged: Iterable[dict]) -> None:
        with (self.folder / "data.jsonl").open("w") as file:
            file.writelines(Row.model_validate(row).model_dump_json() + "\n" for row in judged)
