"""The values that a MATLAB case file assigns. Nothing in the file is ever run.

Literals are read, and so is the plain arithmetic with which some cases convert their units. Any other
statement is refused, since passing over it could leave the data in the wrong unit.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np

from tsa_engine.errors import InputError

MOST_STATEMENTS = 200
_MOST_MARKS = 5_000_000  # brackets, separators and line ends
_MOST_LINES, _MOST_COLUMNS, _MOST_CELLS = 500_000, 100, 5_000_000  # of one matrix
_MOST_FORMULAS = 1000  # different ones in one matrix
_MOST_SELECTED = 1_000_000  # cells in one index
_NUMBER = re.compile(r"[-+]?(\d{1,30}(\.\d{0,30})?|\.\d{1,30})([eE][-+]?\d{1,4})?")
_LONGEST_FORMULA = 300
_BLOCK_MARK = re.compile(r"(?m)^[ \t]*%([{}])[ \t]*$")
_TEXT = r"""'(?:[^'\n]|''){0,200}'|"[^"\n]{0,200}\""""
_NOISE = re.compile(rf"({_TEXT})|[%#][^\n]*|(\.\.\.)[^\n]*\n")
_MARKS = re.compile(rf"{_TEXT}|[][(){{}};,\n]")
_JOINED = "\v"  # stands for a continued line: a blank that still counts as a line
_OPERATORS = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
}
_FUNCTIONS = {"sqrt": np.sqrt, "sin": np.sin, "cos": np.cos, "tan": np.tan, "acos": np.arccos, "abs": np.abs}
# MATPOWER's names for its columns, in order.
_COLUMN_NAMES = {
    "bus": "BUS_I BUS_TYPE PD QD GS BS BUS_AREA VM VA BASE_KV ZONE VMAX VMIN",
    "gen": "GEN_BUS PG QG QMAX QMIN VG MBASE GEN_STATUS PMAX PMIN",
    "branch": "F_BUS T_BUS BR_R BR_X BR_B RATE_A RATE_B RATE_C TAP SHIFT BR_STATUS",
}
COLUMNS = {field: names.split() for field, names in _COLUMN_NAMES.items()}
_CONSTANTS = {
    **{name: float(at) for names in COLUMNS.values() for at, name in enumerate(names, 1)},
    **{"PQ": 1.0, "PV": 2.0, "REF": 3.0, "NONE": 4.0, "pi": np.pi, "Inf": np.inf, "inf": np.inf},
}


def read_fields(text: str, name: str, wanted: Collection[str]) -> dict[str, Any]:
    """The case's fields: numbers, matrices and lists of text for those `wanted`, and None for the rest."""
    values: dict[str, Any] = dict(_CONSTANTS)
    prefix = "mpc."
    for count, (line, statement) in enumerate(_statements(text, name)):
        if count >= MOST_STATEMENTS:
            raise InputError(f"{name} has over {MOST_STATEMENTS} statements. Save the case with savecase.")
        target, _, source = (part.strip() for part in statement.partition("="))
        if re.match(r"function\b", target) and count == 0:
            prefix = "" if "," in target else f"{target[8:].strip(' []')}."  # version 1 has no struct
            continue
        if statement in ("end", "return", "endfunction", "define_constants") or re.fullmatch(
            r"idx_\w+", source
        ):
            continue
        field = re.match(rf"{re.escape(prefix)}([A-Za-z]\w*)", target)
        try:
            with np.errstate(all="ignore"):
                if not source:
                    raise ValueError
                if prefix and field and field[1] not in wanted:
                    values[field[0]] = None
                else:
                    _assign(target, source, values, f"{name}, line {line}")
        except InputError:
            raise
        except (ValueError, SyntaxError, LookupError, TypeError, OverflowError, RecursionError):
            raise InputError(
                f"{name}, line {line}: {' '.join(statement[:200].split())[:60]!r} is neither data nor plain "
                "arithmetic, and a case file is never run. In MATPOWER, savecase writes the data alone."
            ) from None
    return {key.removeprefix(prefix): value for key, value in values.items() if key.startswith(prefix)}


def _statements(text: str, name: str) -> Iterator[tuple[int, str]]:
    """Each with its line number, and without comments."""
    if sum(map(text.count, "[](){};,'\"%#\r\n")) > _MOST_MARKS:
        raise InputError(f"{name} has over {_MOST_MARKS:,} separators, which is more than any case needs.")
    pieces, depth = [], 0
    for at, piece in enumerate(_BLOCK_MARK.split(re.sub(r"\r\n?", "\n", text))):
        if at % 2:
            depth = depth + 1 if piece == "{" else max(depth - 1, 0)
        else:
            pieces.append("\n" * piece.count("\n") if depth else piece)
    code = _NOISE.sub(lambda found: found[1] or (_JOINED if found[2] else ""), "".join(pieces) + "\n")
    start, line, depth = 0, 1, 0
    for mark in _MARKS.finditer(code):
        depth += (mark[0] in "[({") - (mark[0] in "])}")
        if depth == 0 and mark[0] in ";,\n":
            if statement := code[start : mark.start()].strip():
                yield line, statement
            line += code.count("\n", start, mark.end()) + code.count(_JOINED, start, mark.end())
            start = mark.end()
    if depth:
        raise InputError(f"{name}, line {line}: the brackets from here on do not match. Was it cut short?")


def _assign(target: str, source: str, values: dict[str, Any], where: str) -> None:
    value: Any
    if source[0] == "[" and source[-1] == "]":
        value = _matrix(source[1:-1], values, f"{where}: {target[:30]}")
    elif source[0] in "{'\"":
        value = [text[1:-1].replace("''", "'").strip() for text in re.findall(_TEXT, source)]
    else:
        value = np.array(_evaluate(_parse(source), values), float)
        if value.size > 1 and "(" not in target:  # copies of matrices could fill the memory
            raise ValueError
    place = _parse(target)
    if isinstance(place, ast.Subscript):
        matrix, cells = _cells(place, values)
        matrix[cells] = value
    elif isinstance(place, ast.Attribute | ast.Name):
        values[ast.unparse(place)] = value
    else:
        raise ValueError


def _matrix(body: str, values: dict[str, Any], where: str) -> np.ndarray:
    lines = re.split(r"[;\n]", body.replace(",", " "), maxsplit=_MOST_LINES)
    rows = [cells for line in lines if (cells := line.split(maxsplit=_MOST_COLUMNS))]
    if len(lines) > _MOST_LINES or sum(map(len, rows)) > _MOST_CELLS or len(rows and rows[0]) > _MOST_COLUMNS:
        raise InputError(f"{where} has more rows or columns than any case needs.")
    for number, row in enumerate(rows, 1):
        if len(row) != len(rows[0]):
            raise InputError(f"{where} has {len(row)} values in row {number}, and {len(rows[0])} in row 1.")
    try:
        return np.array(rows, float)
    except ValueError:
        pass
    formulas: dict[str, float] = {}  # such as 135/sqrt(3)
    scalars = {key: value for key, value in values.items() if np.ndim(value) == 0}
    for number, row in enumerate(rows, 1):
        for cell in row:
            if cell in formulas or _NUMBER.fullmatch(cell):
                continue
            try:
                if len(formulas) == _MOST_FORMULAS:
                    raise ValueError
                formulas[cell] = float(_evaluate(_parse(cell), scalars))
            except (ValueError, SyntaxError, LookupError, TypeError):
                raise InputError(f"{where} has {cell[:30]!r} in row {number}, which is no number.") from None
    return np.array([[float(formulas.get(cell, cell)) for cell in row] for row in rows])


def _parse(formula: str) -> ast.expr:
    """As a tree in Python's syntax, with brackets for both calls and indices."""
    if len(formula) > _LONGEST_FORMULA or re.search(r"[^\w\s.,:()\[\]+*/^-]|\*\*|\^[^*/+]*\^", formula):
        raise ValueError
    formula = re.sub(
        r"\[([\w\s,]*)\]", lambda found: f"[{','.join(found[1].replace(',', ' ').split())}]", formula
    )
    spelt, is_index = [], []
    for token in re.findall(r"\w ?\(|.", re.sub(r"\.(?=[*/^])", "", " ".join(formula.split()))):
        if token.endswith("("):
            is_index.append(len(token) > 1)
            token = f"{token[0]}[" if is_index[-1] else token
        elif token == ")" and is_index.pop():
            token = "]"
        spelt.append(token)
    return ast.parse("".join(spelt).replace("^", "**"), mode="eval").body


def _evaluate(node: ast.expr, values: dict[str, Any]) -> Any:
    match node:
        case ast.Constant(value=int(number) | float(number)):
            return float(number)
        case ast.Name() | ast.Attribute() if isinstance(values[ast.unparse(node)], float | np.ndarray):
            return values[ast.unparse(node)]
        case ast.List(elts=elements):
            return np.array([float(_evaluate(element, values)) for element in elements])
        case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
            return _evaluate(operand, values) * (-1 if isinstance(sign, ast.USub) else 1)
        case ast.BinOp(left=left, op=operator, right=right):
            a, b = _evaluate(left, values), _evaluate(right, values)
            if np.size(b) == 1 or (np.size(a) == 1 and not isinstance(operator, ast.Div | ast.Pow)):
                return _OPERATORS[type(operator)](a, b)
        case ast.Subscript(value=ast.Name(id=function), slice=argument) if function in _FUNCTIONS:
            return _FUNCTIONS[function](_evaluate(argument, values))
        case ast.Subscript():
            matrix, cells = _cells(node, values)
            return matrix[cells].item() if matrix[cells].size == 1 else matrix[cells]
    raise ValueError


def _cells(node: ast.Subscript, values: dict[str, Any]) -> tuple[np.ndarray, tuple[np.ndarray, ...]]:
    matrix = values[ast.unparse(node.value)]
    if not isinstance(node.slice, ast.Tuple) or np.ndim(matrix) != 2:
        raise ValueError
    axes = []
    for index, size in zip(node.slice.elts, matrix.shape, strict=True):
        chosen = np.arange(1, size + 1) if ast.unparse(index) == ":" else np.ravel(_evaluate(index, values))
        if len(chosen) > size or not np.isin(chosen, np.arange(1, size + 1)).all():
            raise ValueError
        axes.append(chosen.astype(int) - 1)
    if len(axes[0]) * len(axes[1]) > _MOST_SELECTED:
        raise ValueError
    return matrix, np.ix_(*axes)
