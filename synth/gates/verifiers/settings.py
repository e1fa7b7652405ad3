"""The settings of the verifiers."""

from pydantic import BaseModel


class VerifierSettings(BaseModel):
    pass
