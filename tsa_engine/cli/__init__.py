"""The `tsa` command. Each group of commands is a module with `add_commands`; each command returns a table."""

import argparse
import atexit
import gc
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import tsa_engine as tsa
from tsa_engine.cli import faults, grids, history, levels, models, points, recordings, report
from tsa_engine.errors import InputError, NeedsApproximation
from tsa_engine.failures import known_cause

BAD_INPUT, INTERRUPTED, PIPE_CLOSED = 2, 130, 141


def main(argv: Sequence[str] | None = None) -> int:
    arguments = build_parser().parse_args(argv)
    atexit.register(gc.freeze)  # or a third of a short command goes on collecting the libraries' objects
    try:
        with tsa.use_scheduler(arguments.scheduler) if arguments.scheduler else nullcontext():
            _run(arguments)
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:
        return PIPE_CLOSED
    except Exception as error:
        if (cause := known_cause(error)) is None:
            raise
        print(f"tsa {arguments.command}: {cause}", file=sys.stderr)
        if isinstance(error, NeedsApproximation):
            print("To accept them all, add --approximate. Every result will then say so.", file=sys.stderr)
        return BAD_INPUT
    return 0


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="tsa", description="Would the power system survive its next fault?")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for group in (faults, points, grids, models, history, levels, recordings, report):
        group.add_commands(commands)
    return parser


def _run(arguments: argparse.Namespace) -> None:
    from tsa_engine.assessment.grid_tables import marked
    from tsa_engine.formats.tables import check_writable, write_frames, write_table

    def write(table: Any, target: Any) -> None:
        """A command gives a whole table, or yields it in parts."""
        if isinstance(table, Iterator):
            write_frames((marked(arguments.study and arguments.study.grid, part) for part in table), target)
        else:
            write_table(marked(arguments.study and arguments.study.grid, table), target)

    out = arguments.out
    if out is None:
        table = arguments.run(arguments)
        try:
            write(table, sys.stdout.buffer)
            sys.stdout.flush()
        except OSError as error:
            # Python flushes standard output again on exit, which would fail aloud.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            if isinstance(error, BrokenPipeError):
                raise
            raise InputError(f"Cannot write the table: {error.strerror}.") from error
        return
    check_writable(out)
    inputs = [value for name, value in vars(arguments).items() if name != "out" and isinstance(value, Path)]
    if out.resolve() in map(Path.resolve, inputs):
        raise InputError(f"--out would overwrite the input file {out}. Choose another name.")
    write(arguments.run(arguments), out)
