"""A node's resources: what leases and bundles hold, and what is left."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

Resources = Mapping[str, float]
BundleKey = tuple[bytes, int]

_BUNDLE_MARKER_AMOUNT = 1000.0


@dataclass(slots=True)
class _Bundle:
    resources: dict[str, float]
    is_committed: bool = False


class Ledger:
    def __init__(self, total: Resources, on_change: Callable[[], None]) -> None:
        self.total = dict(total)
        self.available = dict(total)
        self.bundles: dict[BundleKey, _Bundle] = {}
        self._on_change = on_change

    @property
    def is_idle(self) -> bool:
        return self.available == self.total

    @property
    def committed_bundle_count(self) -> int:
        return sum(bundle.is_committed for bundle in self.bundles.values())

    def fits(self, demand: Resources, times: int = 1) -> bool:
        return all(self.available.get(name, 0) >= need * times for name, need in demand.items())

    def acquire(self, demand: Resources) -> None:
        self._add(self.available, demand, -1)

    def release(self, demand: Resources) -> None:
        self._add(self.available, demand, 1)

    def prepare(self, bundles: Mapping[BundleKey, Resources]) -> bool:
        """Reserve all of the bundles or none. One that is already here counts as reserved."""
        new = {key: dict(demand) for key, demand in bundles.items() if key not in self.bundles}
        needed: dict[str, float] = {}
        for demand in new.values():
            for name, amount in demand.items():
                needed[name] = round(needed.get(name, 0) + amount, 4)
        if not self.fits(needed):
            return False
        self.acquire(needed)
        self.bundles |= {key: _Bundle(demand) for key, demand in new.items()}
        return True

    def commit(self, key: BundleKey) -> None:
        if (bundle := self.bundles.get(key)) and not bundle.is_committed:
            bundle.is_committed = True
            created = _group_resources(key, bundle.resources)
            self._add(self.total, created, 1)
            self._add(self.available, created, 1)

    def remove(self, key: BundleKey) -> None:
        if (bundle := self.bundles.pop(key, None)) is None:
            return
        self.release(bundle.resources)
        if bundle.is_committed:
            created = _group_resources(key, bundle.resources)
            self._add(self.total, created, -1)
            self._add(self.available, created, -1)
            for name in created:
                if self.total[name] <= 0:
                    del self.total[name], self.available[name]

    def _add(self, amounts: dict[str, float], change: Resources, sign: int) -> None:
        for name, amount in change.items():
            amounts[name] = round(amounts.get(name, 0) + sign * amount, 4)  # Ray's precision.
        self._on_change()


def _group_resources(key: BundleKey, resources: Resources) -> dict[str, float]:
    """The names under which a raylet offers a committed bundle: by its index, and by its group."""
    group, index = key[0].hex(), key[1]
    created = {}
    for name, amount in {**resources, "bundle": _BUNDLE_MARKER_AMOUNT}.items():
        created[f"{name}_group_{index}_{group}"] = created[f"{name}_group_{group}"] = amount
    return created
