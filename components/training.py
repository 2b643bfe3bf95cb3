"""Training as pages show it: progress, the wait for a model, stored versions and scores."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from dash import html

from components.jobs import STATE_WORDS, progress_bar
from components.tables import plain_table
from tsa_engine.workspace import Job
from tsa_engine.workspace.models import ModelVersion


def training_progress(job: Job) -> html.Div:
    """A bar while the job is active, and what it is doing or how it ended."""
    words = STATE_WORDS[job.state]
    if job.message:
        words = job.message if job.active else f"{words}: {job.message}"
    text = html.Span(words, className="sw-job-failed" if job.state == "failed" else "sw-note", title=words)
    bar = progress_bar(job.done if job.state == "running" else 0, job.total)
    return html.Div([bar if job.active else None, text], className="sw-training", role="status")


def versions_table(
    versions: Sequence[ModelVersion],
    current: ModelVersion | None,
    fingerprint: str,
    restore_id: Callable[[str], Any],
) -> html.Div:
    """Newest first. Only a version that fits the grid and settings in force can be restored."""

    def status(version: ModelVersion) -> Any:
        if not version.fits(fingerprint):
            return html.Span("Stale", className="sw-stale", title="The grid or its settings have changed.")
        if current and version.id == current.id:
            return html.Strong("In use")
        return html.Button("Restore", id=restore_id(version.id), className="btn btn-secondary btn-sm py-0")

    rows = [
        [status(v), v.created[:16].replace("T", " "), v.grid, v.size.capitalize(), v.seed, v.data]
        for v in versions
    ]
    if not rows:
        return html.Div("No version has been trained for this grid.", className="sw-note p-2")
    return plain_table(["Status", "Trained, UTC", "Grid", "Size", "Seed", "Data"], rows, "sw-versions")


def scores_table(rows: Sequence[dict[str, Any]]) -> html.Div:
    """Rows of `learning.scoring.score`, each with its `model` and `test`."""

    def rate(row: dict[str, Any], name: str, count: str) -> list[Any]:
        return [f"{row[name]:.2%} ", html.Small(f"({row[count]:,})")]

    return plain_table(
        ["Model", "Test", "Accuracy (errors)", "Missed instability", "False alarms", "Uncertain"],
        [
            [
                row["model"],
                row["test"],
                rate(row, "accuracy", "errors"),
                rate(row, "missed", "missed_cases"),
                rate(row, "false_alarms", "false_alarm_cases"),
                rate(row, "uncertain", "uncertain_cases"),
            ]
            for row in rows
        ],
        "sw-scores",
    )
