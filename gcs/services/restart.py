"""`gcs restart`: try the installed code, and only then make way for it."""

import os
from collections.abc import Callable

from gcs.base.errors import CallError, GrpcCode
from gcs.base.trial import TIMEOUT_SECONDS, Trial
from gcs.ports.environment import Environment
from gcs.ports.replies import Reply
from gcs.services.admin_methods import NoArguments, admin_routes, encode, json_method
from gcs.transport.methods import Routes

_POLL_SECONDS = 0.05
_SECONDS_FOR_THE_REPLY = 0.1


class RestartService:
    def __init__(
        self, env: Environment, start_trial: Callable[[], Trial], restart: Callable[[str], object]
    ) -> None:
        self._env = env
        self._start_trial = start_trial
        self._restart = restart
        self._is_busy = False

    def routes(self) -> Routes:
        return admin_routes(Restart=json_method(self._begin, NoArguments))

    def _begin(self, arguments: NoArguments, call: Reply) -> None:
        if self._is_busy:
            raise CallError(GrpcCode.FAILED_PRECONDITION, "Another restart is under way.")
        try:
            trial = self._start_trial()
        except OSError as error:
            text = f"Cannot try the installed code, so the server goes on: {error}"
            raise CallError(GrpcCode.FAILED_PRECONDITION, text) from None
        self._is_busy = True
        call.park()
        self._await(trial, call, self._env.clock.monotonic() + TIMEOUT_SECONDS)

    def _await(self, trial: Trial, call: Reply, deadline: float) -> None:
        clock, audit = self._env.clock, self._env.audit
        if trial.is_running and clock.monotonic() < deadline:
            clock.call_later(_POLL_SECONDS, lambda: self._await(trial, call, deadline))
        elif problem := trial.end():
            self._is_busy = False
            audit.act("LEAN_GCS_RESTART", f"An operator asked for a restart. {problem}")
            call.fail(CallError(GrpcCode.FAILED_PRECONDITION, problem))
        else:
            audit.act("LEAN_GCS_RESTART", "An operator is restarting the server.")
            call.send(encode({"pid": os.getpid()}))
            reason = "It was restarted with `gcs restart`."
            clock.call_later(_SECONDS_FOR_THE_REPLY, lambda: self._restart(reason))
