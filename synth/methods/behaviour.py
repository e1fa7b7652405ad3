"""To be written."""

from synth.methods.base import Method


class Behaviour(Method):
    pass
