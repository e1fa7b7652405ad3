"""To be written."""

from synth.methods.base import Method


class ToolUse(Method):
    pass
