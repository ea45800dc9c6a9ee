"""Ray's `NodeLabelSchedulingStrategy`. Raylets apply it, and we only explain it."""

from collections.abc import Mapping
from typing import NamedTuple

from gcs.protos.actors_pb2 import LabelMatchExpression, TaskSpec


class Rule(NamedTuple):
    key: str
    values: list[str] | None
    """None for any value."""
    negated: bool

    def allows(self, labels: Mapping[str, str]) -> bool:
        has = self.key in labels and (self.values is None or labels[self.key] in self.values)
        return has != self.negated

    @property
    def words(self) -> str:
        label = self.key if self.values is None else f"{self.key}={' or '.join(self.values)}"
        return f"{'is without' if self.negated else 'has'} the label {label}"


def hard_rules(spec: TaskSpec) -> list[Rule]:
    expressions = spec.scheduling_strategy.node_label_scheduling_strategy.hard.expressions
    return [rule for expression in expressions if (rule := _rule(expression))]


def _rule(expression: LabelMatchExpression) -> Rule | None:
    operator = expression.operator
    match operator.WhichOneof("label_operator"):
        case "label_in":
            return Rule(expression.key, list(operator.label_in.values), negated=False)
        case "label_not_in":
            return Rule(expression.key, list(operator.label_not_in.values), negated=True)
        case "label_exists":
            return Rule(expression.key, None, negated=False)
        case "label_does_not_exist":
            return Rule(expression.key, None, negated=True)
    return None
