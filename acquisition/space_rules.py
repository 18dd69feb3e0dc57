"""Rules that rule out combinations of parameters, such as ``hz > 16000 and level_db > 70``.

A rule is parsed into a tree of the few operations listed here. Its text is never run.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from itertools import pairwise
from typing import Any

import numpy as np

from .errors import InputError, some

MOST_CHARACTERS = 400

Values = Mapping[str, np.ndarray]
_Term = Callable[[Values], Any]

_ARITHMETIC = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.Mod: np.mod,
}
_COMPARISONS = {ast.Lt: (-1,), ast.LtE: (-1, 0), ast.Gt: (1,), ast.GtE: (0, 1), ast.Eq: (0,), ast.NotEq: (-1, 1)}
"""The signs of the left side less the right for which each holds."""
_FUNCTIONS = {
    "abs": (np.abs, 1),
    "sqrt": (np.sqrt, 1),
    "log2": (np.log2, 1),
    "log10": (np.log10, 1),
    "min": (np.minimum, 2),
    "max": (np.maximum, 2),
    "hypot": (np.hypot, 2),
}
_SPELLINGS = {"=": "==", "^": "**", "≤": "<=", "≥": ">=", "≠": "!=", "−": "-", "×": "*", "<>": "!="}


class Rule:
    """A condition on the parameters. `levels` has every parameter's name, with its levels if it is a category."""

    def __init__(self, text: str, levels: Mapping[str, Sequence[str]]) -> None:
        self._text, self._levels = text, levels
        if len(text) > MOST_CHARACTERS:
            raise InputError(f"A rule has {len(text)} characters, and the limit is {MOST_CHARACTERS}. Split it up.")
        self._names = {f"_{position}": name for position, name in enumerate(levels)}
        try:
            self._holds = self._condition(ast.parse(self._respelled(), mode="eval").body)
        except (SyntaxError, RecursionError, OverflowError) as error:
            raise self._refusal("cannot be read") from error

    def holds(self, values: Values) -> np.ndarray:
        """(point,) where the condition is met, given (point,) values of each parameter."""
        with np.errstate(all="ignore"):
            return np.asarray(self._holds(values))

    def _respelled(self) -> str:
        """The text in Python's spelling, with a stand-in for each name, which may hold spaces or signs."""
        stand_ins = {name: stand_in for stand_in, name in self._names.items()}
        names = "|".join(map(re.escape, sorted(stand_ins, key=len, reverse=True)))
        pieces = rf"\"[^\"]*\"|'[^']*'|(?<!\w)(?:{names}|(?i:and|or|not))(?!\w)|[<>=!]=|<>|[=^≤≥≠−×]"

        def respell(match: re.Match[str]) -> str:
            piece = match[0]
            return stand_ins.get(piece) or _SPELLINGS.get(piece) or (piece.lower() if piece.isalpha() else piece)

        return re.sub(pieces, respell, " ".join(re.sub("[\0\\\\#]", "?", self._text).split()))

    def _condition(self, node: ast.expr) -> _Term:
        match node:
            case ast.BoolOp(op=op, values=parts):
                join = np.logical_and if isinstance(op, ast.And) else np.logical_or
                return _joined(join, [self._condition(part) for part in parts])
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return _applied(np.logical_not, self._condition(operand))
            case ast.Compare(left=left, ops=ops, comparators=others):
                sides = zip(ops, pairwise([left, *others]), strict=True)
                return _joined(np.logical_and, [self._comparison(op, *pair) for op, pair in sides])
        raise self._refusal("is not a comparison")

    def _comparison(self, op: ast.cmpop, left: ast.expr, right: ast.expr) -> _Term:
        for named, other in ((left, right), (right, left)):
            if isinstance(named, ast.Name) and self._levels.get(name := self._names.get(named.id, "")):
                level = str(other.value) if isinstance(other, ast.Constant) else ast.unparse(other)
                if level not in self._levels[name] or not isinstance(op, ast.Eq | ast.NotEq):
                    raise self._refusal(f"must compare {name} by = or != with one of {some(self._levels[name])}")
                return lambda values: (values[name] == level) == isinstance(op, ast.Eq)
        if type(op) not in _COMPARISONS:
            raise self._refusal("has an unknown comparison")
        return _applied(partial(_compared, _COMPARISONS[type(op)]), self._number(left), self._number(right))

    def _number(self, node: ast.expr) -> _Term:
        match node:
            case ast.Constant(value=int() | float() as given):
                number = float(given)
                return lambda _: number
            case ast.Name(id=word) if word not in self._names:
                raise self._refusal(f"names {word!r}, but the parameters are {some(self._levels)}")
            case ast.Name(id=word) if not self._levels[self._names[word]]:
                return lambda values: values[self._names[word]]
            case ast.UnaryOp(op=ast.USub() | ast.UAdd() as op, operand=operand):
                return _applied(np.negative if isinstance(op, ast.USub) else np.positive, self._number(operand))
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _ARITHMETIC:
                return _applied(_ARITHMETIC[type(op)], self._number(left), self._number(right))
            case ast.Call(func=ast.Name(id=word), args=arguments, keywords=[]) if word in _FUNCTIONS:
                if len(arguments) == _FUNCTIONS[word][1]:
                    return _applied(_FUNCTIONS[word][0], *map(self._number, arguments))
        raise self._refusal(f"may hold only numbers, parameters, + - * / ^ % and the functions {some(_FUNCTIONS)}")

    def _refusal(self, fault: str) -> InputError:
        return InputError(f"The rule {self._text!r} {fault}. Write it like: hz > 16000 and level_db > 70.5")


def _compared(signs: tuple[int, ...], left: Any, right: Any) -> np.ndarray:
    """Sides that differ only by rounding are equal, as 0.1 + 0.7 and 0.8 are."""
    return np.isin(np.where(np.isclose(left, right, rtol=1e-12, atol=1e-14), 0, np.sign(left - right)), signs)


def _applied(function: Callable[..., Any], *terms: _Term) -> _Term:
    return lambda values: function(*(term(values) for term in terms))


def _joined(join: Callable[..., Any], terms: list[_Term]) -> _Term:
    return lambda values: reduce(join, (term(values) for term in terms))
