"""Lets go, now and then, of whatever has outlived its owner, whether or not we saw that end."""

from collections.abc import Callable

from gcs.base.errors import blaming
from gcs.ports.environment import Environment
from gcs.ports.resumable import Steps

Sweeps = dict[str, Callable[[], Steps | None]]


class Sweeper:
    def __init__(self, env: Environment, at_start: Sweeps, later: Sweeps) -> None:
        """The first round has only the sweeps `at_start`. Every other has both, in this order."""
        self._env = env
        self._at_start = at_start
        self._all = at_start | later

    def start(self) -> None:
        self._env.resumable.run(self._round(self._at_start))

    def sweep(self) -> None:
        self._env.resumable.run(self._round(self._all))

    def _round(self, sweeps: Sweeps) -> Steps:
        for name, sweep in sweeps.items():
            if (subject := f"sweep of {name}") in self._env.quarantined:
                continue
            with blaming(subject):
                yield from sweep() or ()
            if self._env.succeeded:
                self._env.succeeded(subject)
        self._env.clock.call_later(self._env.settings.sweep_interval, self.sweep)
