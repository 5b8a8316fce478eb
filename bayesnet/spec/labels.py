"""Labels may be compared and chosen between. They are not numbers, whatever stands for them in arrays."""

from collections.abc import Iterator, Mapping

from bayesnet.errors import Fault, listing, suggestion
from bayesnet.spec.dimensions import Along, Cells, Stack
from bayesnet.spec.formula import Call, Expression, Formula, Label, Leaf, Name
from bayesnet.spec.graph import Spec
from bayesnet.spec.interpolation import Lookup
from bayesnet.spec.nodes import Computed, Evidence, Role, Study
from bayesnet.spec.python_call import PythonCall
from bayesnet.spec.states import States, Table
from bayesnet.spec.system import series_of

type Labels = tuple[str, ...] | None  # None for a number


class LabelError(Exception):
    pass


def _joined(options: list[Labels]) -> Labels:
    if all(options):
        return tuple(dict.fromkeys(label for each in options for label in each or ()))
    if any(options):
        raise LabelError(
            "some branches give a label and others a number; make them alike (one text option makes all of them labels)"
        )
    return None


def labels_of(expression: Expression, labels: Mapping[str, States]) -> Labels:
    """The labels that an expression can give."""

    def on_leaf(leaf: Leaf) -> Labels:
        if isinstance(leaf, Name) and leaf.name in labels:
            return tuple(map(str, labels[leaf.name].labels))
        return (leaf.label,) if isinstance(leaf, Label) else None

    def on_call(call: Call, arguments: list[Labels]) -> Labels:
        if call.function == "if" and not arguments[0]:
            return _joined(arguments[1:])
        if call.function in ("==", "== roughly", "!=") and any(arguments):
            fewer, more = sorted((each or () for each in arguments), key=len)
            if not fewer:
                raise LabelError(f"a number is compared with {listing(map(repr, more))}; compare like with like")
            if not set(fewer) & set(more):
                raise LabelError(f"'{fewer[0]}' never equals what it is compared with; {suggestion(fewer[0], more)}")
        elif any(arguments):
            raise _not_a_number(next(filter(None, arguments)), expression.text)
        return None

    if isinstance(expression, Cells):
        return expression.labels and tuple(map(str, expression.labels.labels))  # type: ignore[return-value]
    if isinstance(expression, Along) and expression.function in ("at", "until"):
        return labels_of(expression.argument, labels)
    if isinstance(expression, Table | Stack):
        return _joined([labels_of(formula, labels) for formula in expression.formulas])
    if isinstance(expression, Formula):
        return expression.fold(on_leaf, on_call)
    for formula in expression.inputs.values() if isinstance(expression, PythonCall) else ():
        require_number(formula, labels)
    if isinstance(expression, Along | Lookup):
        require_number(expression.argument, labels)
    return None


def _not_a_number(found: tuple[str, ...], text: str) -> LabelError:
    return LabelError(
        f'a label is used as a number in {text[:60]}; compare it, as in (node == "{found[0]}"), or use a table'
    )


def require_number(expression: Expression, labels: Mapping[str, States]) -> None:
    if found := labels_of(expression, labels):
        raise _not_a_number(found, expression.text)


def check_labels(spec: Spec) -> Iterator[Fault]:
    """Also records the labels of each node that has them."""
    for node in spec.upstream(spec.nodes):
        try:
            if series := series_of(node):
                member = series.system.members[series.member]
                for each in filter(None, [member.expression, getattr(member, "change", None)]):
                    require_number(each, spec.labels)
            if isinstance(node, Computed) and node.role in (Role.SUBMODEL, Role.CONSTANT, Role.DECISION):
                if found := labels_of(node.expression, spec.labels):
                    spec.labels[node.name] = States(found)
                continue
            if node.states and node.states.are_text and not isinstance(node, Evidence | Study):
                spec.labels[node.name] = node.states
            for expression in node.expressions:
                require_number(expression, spec.labels)
        except LabelError as error:
            yield Fault(node.location, node.owner or node.name, str(error))
