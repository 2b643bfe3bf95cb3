"""Commands on the history: `similar`, and those under `history`."""

from __future__ import annotations

import argparse
import sys
from datetime import date
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import tsa_engine as tsa
from tsa_engine.cli import common
from tsa_engine.cli.models import progress_shown

if TYPE_CHECKING:
    import pandas as pd

    from tsa_engine.workspace.history import Imported


def add_commands(commands: common.Commands) -> None:
    parser = common.add_command(
        commands, "similar", similar, "Find each row's nearest sections in the history."
    )
    parser.add_argument("file", type=Path, metavar="FILE", help="a scenario table: CSV, xlsx or Parquet")
    parser.add_argument("--top", type=int, default=5, metavar="K", help="matches for each row (default: 5)")
    parser.add_argument(
        "--history", choices=("own", "demo"), help="where to look (default: your own, if you have one)"
    )
    parser.add_argument("--since", type=day, metavar="YYYY-MM-DD", help="the first day to look at")
    parser.add_argument("--until", type=day, metavar="YYYY-MM-DD", help="the last day to look at")
    parser.add_argument(
        "--verdict", action="append", default=[], help="only sections with this verdict; may be repeated"
    )
    parser.add_argument("--same-topology", action="store_true", help="only sections with the row's outages")

    summary = "Keep a grid's history of sections and work tickets."
    actions = commands.add_parser("history", help=summary, description=summary).add_subparsers(
        required=True, metavar="ACTION"
    )
    common.add_command(actions, "status", status, "Count the sections, verdicts and tickets.")
    parser = common.add_command(actions, "import", import_sections, "Add sections, and simulate them.")
    parser.add_argument("file", type=Path, metavar="FILE", help="a scenario table with a time column")
    parser = common.add_command(actions, "tickets", import_tickets, "Add work tickets.")
    parser.add_argument("file", type=Path, metavar="FILE", help="a table of time, risk, measures and text")
    parser = common.add_command(actions, "search", search, "List the tickets that hold some words, or all.")
    parser.add_argument("words", nargs="*", metavar="WORD")
    parser = common.add_command(actions, "demo", demo, "Build the simulated demo history.")
    parser.add_argument(
        "--size", choices=("quick", "full"), default="quick", help="a month or a year (default: quick)"
    )
    common.add_command(actions, "remove-demo", remove_demo, "Remove the demo history. People's tickets stay.")
    parser = common.add_command(actions, "remove-own", remove_own, "Remove your own sections. Tickets stay.")
    parser.add_argument("--yes", action="store_true", required=True, help="this cannot be undone")


def day(text: str) -> date:
    return date.fromisoformat(text)


def similar(arguments: argparse.Namespace) -> pd.DataFrame:
    from tqdm import tqdm

    say = partial(tqdm.write, file=sys.stderr)  # on a line of its own, above the bar
    filters = tsa.Filters(arguments.since, arguments.until, tuple(arguments.verdict), arguments.same_topology)
    history = _history(arguments)
    scenarios = common.read_and_report(history.grid, arguments.file)
    with progress_shown() as progress:
        table = tsa.find_similar(history, scenarios, arguments.top, filters, arguments.history, progress, say)
    best = table[table["rank"].eq(1).fillna(False)]
    if len(best):
        common.report(f"Searched: {best['history'].iloc[0]}. Matches lie at least 6 hours apart.")
    if far := len(scenarios) - best["close"].sum():
        common.report(
            f"Nothing is really close to {far:,} of the {len(scenarios):,} rows; see the note column."
        )
    return table


def status(arguments: argparse.Namespace) -> pd.DataFrame:
    import pandas as pd

    from tsa_engine.workspace.history import TITLES

    history, rows = _history(arguments), []
    for kind, title in TITLES.items():
        summary = history.summary(kind)
        counts = {verdict: summary.verdicts.get(verdict, 0) for verdict in ("secure", "marginal", "insecure")}
        rows.append(
            {"history": title, "sections": summary.sections, "first": summary.first, "last": summary.last}
            | {**counts, "other": summary.simulated - sum(counts.values())}
            | {"pending": summary.sections - summary.simulated, "tickets": summary.tickets}
        )
    return pd.DataFrame(rows)


def import_sections(arguments: argparse.Namespace) -> pd.DataFrame:
    history = _history(arguments)
    imported = history.import_sections(arguments.file)
    common.report_columns(imported.columns)
    table = _outcome(imported)
    common.report("The sections are stored and searchable. Simulating those that have no verdict.")
    with progress_shown() as progress:
        history.confirm_all("own", progress)
    return table


def import_tickets(arguments: argparse.Namespace) -> pd.DataFrame:
    imported = _history(arguments).import_tickets(arguments.file)
    common.report(f"Columns ignored: {', '.join(imported.columns.ignored) or 'none'}")
    return _outcome(imported)


def search(arguments: argparse.Namespace) -> pd.DataFrame:
    from dataclasses import fields

    import pandas as pd

    from tsa_engine.workspace.history import TITLES
    from tsa_engine.workspace.tickets import Ticket

    tickets = _history(arguments).tickets.search(" ".join(arguments.words))
    table = pd.DataFrame(map(vars, tickets), columns=[part.name for part in fields(Ticket)])
    return table.assign(history=table["history"].map(TITLES))


def demo(arguments: argparse.Namespace) -> pd.DataFrame:
    from tsa_engine.workspace.demo import DAYS, build_demo, confirm_demo

    history = _history(arguments)
    history.allow_demo()
    build_demo(history, DAYS[arguments.size])
    with progress_shown() as progress:
        confirm_demo(history, progress)
    return status(arguments)


def remove_demo(arguments: argparse.Namespace) -> pd.DataFrame:
    _history(arguments).remove("demo")
    return status(arguments)


def remove_own(arguments: argparse.Namespace) -> pd.DataFrame:
    _history(arguments).remove("own")
    return status(arguments)


def _history(arguments: argparse.Namespace) -> tsa.History:
    return tsa.History(common.chosen_study(arguments))


def _outcome(imported: Imported) -> pd.DataFrame:
    import pandas as pd

    if imported.refused and not imported.added + imported.repeated:
        raise tsa.InputError("\n".join(["Nothing was added.", *imported.refused]))
    for reason in imported.refused:
        common.report(f"Refused: {reason}")
    counts = {"added": imported.added, "already_there": imported.repeated, "refused": len(imported.refused)}
    return pd.DataFrame([counts])
