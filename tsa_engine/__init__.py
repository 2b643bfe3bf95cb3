"""Swingwatch engine."""
