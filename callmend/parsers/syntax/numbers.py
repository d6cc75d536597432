"""Number literals, and short sums of them. Nothing is evaluated but `+ - * / **`."""

import ast
import math
import operator
import re
from collections.abc import Callable

from ..results import Json

SUM = re.compile(r"[-+(\d.](?:[-+*/() \d.]|(?<=\d)[eE]){2,80}", re.ASCII)
_NUMBER = re.compile(
    r"""
    [-+]? (?!0\d)                                       # 007 is a code, not a number
    (?: (?: \d{1,3}(?:_\d{3}){1,20} | \d{1,4000} )      # 1_000 or 1000
        (?: \.\d{0,400} )?
      | \.\d{1,400}                                     # .5
    )
    (?: [eE][-+]?\d{1,3} )?
    """,
    re.VERBOSE | re.ASCII,
)
_NO_SUM = re.compile(r"^[\d-]+$|[\d.)] *\(")  # 2024-05-01, or 2(3 + 4)
_OPERATORS: dict[type, Callable[..., Json]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: math.pow,  # floats overflow at once, where integers would grow without end
    ast.USub: operator.neg,
}


class Decimal(float):
    """A number that remembers its spelling, so that 3.10 can become "3.10"."""

    def __init__(self, text: str) -> None:
        self.text = text


def decimal(text: str) -> float:
    """Read a float. It keeps its spelling if Python would write it differently."""
    value = float(text)
    return value if repr(value) == text else Decimal(text)


def number(text: str) -> int | float | None:
    if not _NUMBER.fullmatch(text):
        return None
    if text.lstrip("+-").replace("_", "").isdigit():
        return int(text)
    return decimal(text) if math.isfinite(float(text)) else None


def arithmetic(text: str) -> int | float | None:
    """Fold `1/6` or `2 * 10**3`. Digits joined by hyphens alone are a date or a range, not a difference."""
    if not SUM.fullmatch(text) or _NO_SUM.search(text):
        return None
    try:
        total = _folded(ast.parse(text, mode="eval").body)
        return total if math.isfinite(total) else None
    except (SyntaxError, ArithmeticError, ValueError, KeyError):
        return None


def _folded(node: ast.expr) -> int | float:
    total: int | float
    match node:
        case ast.Constant(value=int() | float() as total):
            pass
        case ast.UnaryOp():
            total = _OPERATORS[type(node.op)](_folded(node.operand))
        case ast.BinOp():
            total = _OPERATORS[type(node.op)](_folded(node.left), _folded(node.right))
        case _:
            raise ValueError(node)
    return total
