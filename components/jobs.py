"""A job's progress."""

from __future__ import annotations

import dash_bootstrap_components as dbc
from dash import html

from tsa_engine.workspace import Job

STATE_WORDS = {
    "queued": "Starting",
    "running": "Running",
    "done": "Done",
    "cancelled": "Cancelled",
    "failed": "Failed",
}


def job_progress(job: Job | None, done: int, total: int) -> list[html.Span | dbc.Progress]:
    """A bar and a line of text. `job` is None for work that was never started."""
    words = "Not started" if job is None else STATE_WORDS[job.state]
    if job and job.message:
        words = job.message if job.active else f"{words}: {job.message}"
    return [
        dbc.Progress(value=done, max=total, className="" if job and job.active else "stopped"),
        html.Span(f"{done:,} of {total:,}", className="fw-semibold text-nowrap"),
        html.Span(words, className="sw-job-failed" if job and job.state == "failed" else "sw-note"),
    ]
