"""Rows that show one behaviour."""
