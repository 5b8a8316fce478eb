"""Read the text of a formula, by way of Python's own grammar."""

import ast
import inspect
import math
import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise

from bayesnet.errors import suggestion
from bayesnet.spec.dimensions import Along
from bayesnet.spec.formula import Call, Formula, Label, Leaf, Name
from bayesnet.spec.functions import ALONG, FUNCTIONS

_SYMBOLS: dict[type, str] = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%", ast.Pow: "**",
    ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=",
    ast.And: "and", ast.Or: "or", ast.Not: "not", ast.USub: "negative",
}  # fmt: skip
_MISTAKEN_SYMBOLS: dict[type, str] = {
    ast.BitXor: "'^' is not a power: write **",
    ast.BitAnd: "write 'and' in place of &",
    ast.BitOr: "write 'or' in place of |",
    ast.Invert: "write 'not' in place of ~",
}
_OTHER_SPELLINGS = {
    "ln": "log(x)", "maximum": "max(a, b)", "minimum": "min(a, b)", "pow": "a ** b", "sigmoid": "expit(x)",
    "invlogit": "expit(x)", "where": "a if condition else b", "ifelse": "a if condition else b",
}  # fmt: skip
_SYNTAX_HINTS = {
    r"(?<![=!<>])=(?!=)": "to compare, write ==",
    r"\d\s*%": "write a percentage as a fraction, such as 0.05",
    r"\b(lambda|yield|class|return|global|import|from|pass)\b": "Python's keywords cannot be names of nodes",
    r"\b\d+(?![eE][-+]?\d)[A-Za-z]": "write every product with *",
    r"[^\x00-\x7f]": 'use plain signs and quotes, such as - * and "',
}
LONGEST, _DEEPEST_ALONG = 100_000, 20
NUMBERS = {"pi": math.pi, "inf": math.inf}


class FormulaError(Exception):
    def __init__(self, message: str, offset: int = 0) -> None:
        super().__init__(message)
        self.offset = offset


@dataclass(frozen=True)
class Source:
    """The text of a formula or a distribution, with its syntax tree."""

    text: str
    tree: ast.expr
    qualify: Callable[[str], str] = str  # from a name as it is written to the node's whole name
    hoist: Callable[[Along, int], str] | None = None  # makes a node of an operation along a dimension
    depth: int = 0

    @classmethod
    def parse(cls, text: str) -> "Source":
        if len(text) > LONGEST:
            raise FormulaError(f"a formula has at most {LONGEST:,} characters; split it over several submodels")
        text = re.sub(r"\s", " ", text).strip()
        if not text:
            raise FormulaError("the formula is empty")
        bare = re.sub(r"'[^']*'|\"[^\"]*\"", lambda label: "_" * len(label[0]), text)
        if found := re.search(r"\d,\d{3}\b" if ", " in text else r"\d,0\d\d", bare):
            raise FormulaError("write a number with no comma in it, and a space after each comma", found.start())
        if found := re.search(r"(?<=\d) ?% *([-+*/),]|$)", bare):
            raise FormulaError("write a percentage as a fraction, such as 0.05", found.start())
        if "#" in bare:
            raise FormulaError("a formula cannot hold a comment; put it above the node", bare.index("#"))
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(text, mode="eval").body
        except SyntaxError as error:
            hints = (hint for pattern, hint in _SYNTAX_HINTS.items() if re.search(pattern, text))
            advice = "check its brackets" if text.count("(") != text.count(")") else next(hints, "check its spelling")
            raise FormulaError(
                f"cannot read '{text}' ({error.msg}); {advice}", max((error.offset or 1) - 1, 0)
            ) from None
        except (RecursionError, MemoryError):
            raise FormulaError("the formula is too long; split it over several submodels") from None
        return cls(text, tree)

    def offset(self, node: ast.expr | ast.keyword) -> int:
        return len(self.text.encode()[: node.col_offset].decode())

    def segment(self, node: ast.expr) -> str:
        return self.text.encode()[node.col_offset : node.end_col_offset].decode()

    def error(self, node: ast.expr | ast.keyword, message: str) -> FormulaError:
        return FormulaError(message, self.offset(node))

    def formula(self, root: ast.expr) -> Formula:
        steps: list[Leaf | Call] = []
        pending: list[ast.expr | Leaf | Call] = [root]
        while pending:
            item = pending.pop()
            if isinstance(item, ast.expr):
                pending += reversed(self._expand(item))
            else:
                steps.append(item)
        return Formula(self.segment(root), tuple(steps))

    def _expand(self, node: ast.expr) -> list[ast.expr | Leaf | Call]:
        """One level of the tree, in postfix order."""
        at = self.offset(node)
        match node:
            case ast.Constant(value=str(label)):
                return [Label(label, at)]
            case ast.Constant(value=int() | float() as number):
                return [float(number) if number < 1e308 else math.inf]
            case ast.Name(id=name) if name in NUMBERS:
                return [NUMBERS[name]]
            case ast.Name() | ast.Attribute() if all(map(str.isidentifier, self.segment(node).split("."))):
                # The text, since the tree holds a normalised spelling of letters such as µ.
                return [Name(self.qualify(self.segment(node)), at)]
            case ast.BinOp(op=op) | ast.UnaryOp(op=op) if type(op) in _MISTAKEN_SYMBOLS:
                raise self.error(node, _MISTAKEN_SYMBOLS[type(op)])
            case ast.UnaryOp(op=ast.UAdd()):
                return [node.operand]
            case ast.UnaryOp():
                return [node.operand, Call(_SYMBOLS[type(node.op)], 1, at)]
            case ast.BinOp() if type(node.op) in _SYMBOLS:
                return [node.left, node.right, Call(_SYMBOLS[type(node.op)], 2, at)]
            case ast.BoolOp() if any(isinstance(each, ast.Constant) for each in node.values):
                raise self.error(node, "'and' and 'or' join whole comparisons; write x == 1 or x == 2, or x in [1, 2]")
            case ast.BoolOp():
                return [*node.values, *[Call(_SYMBOLS[type(node.op)], 2, at)] * (len(node.values) - 1)]
            case ast.IfExp():
                return [node.test, node.body, node.orelse, Call("if", 3, at)]
            case ast.Compare(ops=[ast.In() | ast.NotIn() as op], comparators=[ast.List() | ast.Tuple() as choices]):
                if not choices.elts:
                    raise self.error(choices, "the list after 'in' is empty")
                tests = [step for choice in choices.elts for step in (node.left, choice, Call("==", 2, at))]
                negation = [Call("not", 1, at)] if isinstance(op, ast.NotIn) else []
                return [*tests, *[Call("or", 2, at)] * (len(choices.elts) - 1), *negation]
            case ast.Compare() if all(type(op) in _SYMBOLS for op in node.ops):
                pairs = zip(pairwise([node.left, *node.comparators]), node.ops, strict=True)
                tests = [step for pair, op in pairs for step in (*pair, Call(_SYMBOLS[type(op)], 2, at))]
                return [*tests, *[Call("and", 2, at)] * (len(node.ops) - 1)]
            case ast.Call(func=ast.Name(id="potential_loss")):
                from bayesnet.spec.distribution import parse_distribution  # whose arguments are formulas in turn

                action, outcome, last = self._arguments("potential_loss", node)
                density = parse_distribution(self, last)
                nodes = [Name(name, self.offset(last)) for name in density.names]
                return [action, outcome, *nodes, Call("potential_loss", 2 + len(nodes), at, density)]
            case ast.Call(func=ast.Name(id="interp"), args=[x, ast.List(elts=xs), ast.List(elts=ys)], keywords=[]):
                if not len(xs) == len(ys) > 1:
                    raise self.error(node, "interp needs two lists of the same length, with two points or more")
                with suppress(ValueError, TypeError):
                    if any(a >= b for a, b in pairwise(map(ast.literal_eval, xs))):
                        raise self.error(xs[0], "the first list of interp must rise")
                return [x, *xs, *ys, Call("interp", 1 + 2 * len(xs), at)]
            case ast.Call(func=ast.Name(id="interp")):
                raise self.error(node, "write interp(x, [x1, x2, ...], [y1, y2, ...])")
            case ast.Call(func=ast.Name(id=function)) if function in ALONG and (
                function not in FUNCTIONS or len(node.args) == 1
            ):
                return self._along(function, node)
            case ast.Subscript():
                labels = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
                if any(isinstance(each, ast.Slice) for each in labels):
                    raise self.error(node, 'pick one label, as in x["north"]; for a part, write sum(x * (year <= 10))')
                return [self._hoisted(node, "at", node.value, (), {f"#{i}": each for i, each in enumerate(labels)})]
            case ast.Call(func=ast.Name(id=function)):
                arguments = self._arguments(function, node)
                return [*arguments, Call(function, len(arguments), at)]
            case ast.Call(func=ast.Attribute(value=ast.Name(), attr=function)) if function in FUNCTIONS:
                raise self.error(node, f"write {function}(...) with no prefix")
            case ast.Tuple():
                raise self.error(node, "a formula gives one value; write numbers with a decimal point and no comma")
        raise self.error(
            node, f"'{self.segment(node)}' is not allowed: use nodes, numbers, operators and named functions"
        )

    def _hoisted(
        self, whole: ast.expr, function: str, argument: ast.expr, over: tuple[str, ...], settings: dict[str, ast.expr]
    ) -> Name:
        if self.hoist is None or self.depth >= _DEEPEST_ALONG:
            why = (
                f"more than {_DEEPEST_ALONG} of them are nested"
                if self.hoist
                else "there are none here, and formulas never reduce over draws"
            )
            raise self.error(whole, f"cannot work along a dimension: {why}")
        inner = replace(self, depth=self.depth + 1)
        formulas = {key: inner.formula(each) for key, each in settings.items()}
        along = Along(self.segment(whole), function, inner.formula(argument), over, formulas)
        return Name(self.hoist(along, self.offset(whole)), self.offset(whole))

    def _along(self, function: str, call: ast.Call) -> list[ast.expr | Leaf | Call]:
        keys = ALONG[function]
        usage = f"write {function}({', '.join(['x', *keys, 'year=10' if function == 'at' else 'over=DIMENSION'])})"
        settings = dict(zip(keys, call.args[1:], strict=False)) | {str(each.arg): each.value for each in call.keywords}
        over = settings.pop("over", ast.List([]))
        dims = tuple(
            self.segment(each).strip("'\"")
            for each in (over.elts if isinstance(over, ast.List | ast.Tuple) else [over])
        )
        is_misused = not settings or dims if function == "at" else settings.keys() - set(keys)
        if not 0 < len(call.args) <= 1 + len(keys) or is_misused or (function == "discount" and not settings):
            raise self.error(call, usage)
        if function != "discount":
            return [self._hoisted(call, function, call.args[0], tuple(dict.fromkeys(dims)), settings)]
        elapsed, at = self._hoisted(call, "elapsed", call.args[0], dims, {}), self.offset(call)
        return [call.args[0], 1.0, settings["rate"], Call("+", 2, at), elapsed, Call("**", 2, at), Call("/", 2, at)]

    def _arguments(self, function: str, call: ast.Call) -> list[ast.expr]:
        if function == "log" and len(call.args) == 2:
            raise self.error(call, "log takes no base; write log10(x), log2(x) or log(x) / log(base)")
        if function not in FUNCTIONS:
            if function in _OTHER_SPELLINGS:
                advice = f"write {_OTHER_SPELLINGS[function]}"
            elif function[0].isupper() and function.lower() not in FUNCTIONS:
                advice = "if it is a distribution, give it a node of its own under parameters or chances"
            else:
                advice = suggestion(function, {*FUNCTIONS, *ALONG})
            raise self.error(call, f"unknown function '{function}'; {advice}")
        signature = inspect.signature(FUNCTIONS[function])
        try:
            arguments = signature.bind(None, *call.args, **{str(each.arg): each.value for each in call.keywords}).args
        except TypeError as error:
            raise self.error(call, f"{error}; write {function}({', '.join(list(signature.parameters)[1:])})") from None
        if len(arguments) == 1:
            raise self.error(call, f"{function} needs arguments")
        return list(arguments[1:])


def parse_formula(text: str) -> Formula:
    source = Source.parse(text)
    return source.formula(source.tree)


def combine(template: str, **formulas: Formula) -> Formula:
    """A formula of the product's own, filled in with the user's."""
    return parse_formula(template).substitute(formulas)


def not_negative(formula: Formula) -> Formula:
    """NaN where it is below zero, so that it is noticed."""
    return replace(combine("x + 0 * sqrt(x)", x=formula), text=formula.text)
