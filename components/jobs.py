"""A job's progress."""

from __future__ import annotations

from typing import Any

from dash import html

from tsa_engine.workspace import Job

STATE_WORDS = {
    "queued": "Starting",
    "running": "Running",
    "done": "Done",
    "cancelled": "Cancelled",
    "failed": "Failed",
}


def progress_bar(done: float, total: float, stopped: bool = False) -> html.Div:
    percent = round(100 * done / max(total, 1), 1)
    told: dict[str, Any] = {"aria-label": "Progress", "aria-valuenow": percent}
    bar = html.Div(className="progress-bar", style={"width": f"{percent}%"})
    return html.Div(bar, className=f"progress{' stopped' * stopped}", role="progressbar", **told)


def job_progress(job: Job | None, done: int, total: int) -> list[html.Span | html.Div]:
    """A bar and a line of text. `job` is None for work that was never started."""
    words = "Not started" if job is None else STATE_WORDS[job.state]
    if job and job.message:
        words = job.message if job.active else f"{words}: {job.message}"
    return [
        progress_bar(done, total, stopped=not (job and job.active)),
        html.Span(f"{done:,} of {total:,}", className="fw-semibold text-nowrap"),
        html.Span(words, className="sw-job-failed" if job and job.state == "failed" else "sw-note"),
    ]
