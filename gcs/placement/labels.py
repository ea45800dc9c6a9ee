"""Label selectors, between their text (`v`, `!v`, `in(a,b)`, `!in(a,b)`) and their meaning."""

from collections.abc import Mapping
from typing import NamedTuple

from gcs.protos import common_pb2
from gcs.protos.common_pb2 import LabelSelector, LabelSelectorConstraint


class Constraint(NamedTuple):
    key: str
    values: tuple[str, ...]
    negated: bool

    def message(self) -> LabelSelectorConstraint:
        operator = (
            common_pb2.LABEL_OPERATOR_NOT_IN if self.negated else common_pb2.LABEL_OPERATOR_IN
        )
        return LabelSelectorConstraint(
            label_key=self.key, operator=operator, label_values=self.values
        )


Selector = tuple[Constraint, ...]


def parse_selector(texts: Mapping[str, str]) -> Selector:
    return tuple(_parse_constraint(key, text) for key, text in sorted(texts.items()))


def selector_of(message: LabelSelector) -> Selector:
    return tuple(
        Constraint(
            each.label_key,
            tuple(each.label_values),
            each.operator == common_pb2.LABEL_OPERATOR_NOT_IN,
        )
        for each in message.label_constraints
    )


def matches(selector: Selector, labels: Mapping[str, str]) -> bool:
    return all((labels.get(key) in values) != negated for key, values, negated in selector)


def format_constraint(constraint: LabelSelectorConstraint) -> str:
    values = sorted(constraint.label_values)
    text = values[0] if len(values) == 1 else f"in({','.join(values)})"
    return "!" + text if constraint.operator == common_pb2.LABEL_OPERATOR_NOT_IN else text


def _parse_constraint(key: str, text: str) -> Constraint:
    body = text.removeprefix("!")
    is_list = body.startswith("in(") and body.endswith(")")
    values = body[3:-1].split(",") if is_list else [body]
    return Constraint(key, tuple(sorted(value.strip() for value in values)), body != text)
