"""Verdicts on operating points."""
