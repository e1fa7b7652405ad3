"""The settings of the filters that go by a small model's score."""

from pydantic import BaseModel


class ScoredSettings(BaseModel):
    pass
