"""Time-domain simulation of faults, many at a time."""
