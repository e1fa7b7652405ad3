"""Tool-use conversations."""
