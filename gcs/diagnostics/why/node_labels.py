"""Ray's `NodeLabelSchedulingStrategy`. Raylets apply it, so our protos leave it unparsed."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from gcs.base import wire
from gcs.protos.actors_pb2 import TaskSpec

_STRATEGY, _HARD, _EXPRESSIONS, _KEY, _OPERATOR, _VALUES = 5, 1, 1, 1, 2, 1
_IN, _NOT_IN, _EXISTS, _DOES_NOT_EXIST = 1, 2, 3, 4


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
    strategy = spec.scheduling_strategy.SerializeToString()
    try:
        return [
            _rule(expression, operator, operand)
            for expression in _parts(strategy, _STRATEGY, _HARD, _EXPRESSIONS)
            for operator in (_IN, _NOT_IN, _EXISTS, _DOES_NOT_EXIST)
            for operand in _parts(expression, _OPERATOR, operator)
        ]
    except ValueError:  # Nothing checked these bytes when they arrived.
        return []


def _rule(expression: bytes, operator: int, operand: bytes) -> Rule:
    values = [each.decode() for each in _parts(operand, _VALUES)]
    return Rule(
        b"".join(_parts(expression, _KEY)).decode(),
        values if operator in (_IN, _NOT_IN) else None,
        operator in (_NOT_IN, _DOES_NOT_EXIST),
    )


def _parts(message: bytes, number: int, *deeper: int) -> Iterator[bytes]:
    for found, value in wire.scan(message):
        if found == number and not isinstance(value, int):
            yield from _parts(bytes(value), *deeper) if deeper else [bytes(value)]
