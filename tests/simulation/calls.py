"""Calls between the server and simulated processes."""

from gcs.base.errors import GrpcCode
from gcs.ports.peers import PeerReply

REFUSED = PeerReply(GrpcCode.UNAVAILABLE, details="Connection refused")
RESET = PeerReply(GrpcCode.UNAVAILABLE, details="Connection reset")


class PeerCall:
    """From the server to a raylet or a worker."""

    def __init__(self, server, address, method, request, done):
        self.server, self.world = server, server.world
        self.address, self.method, self.request, self.done = address, method, request, done
        self.on_its_way = False
        self.process = None
        server.peer_calls[self] = None

    def cancel(self):
        self.done = None
        if not self.on_its_way:
            self.server.peer_calls.pop(self, None)

    def leave(self):
        if self.done is None:
            return
        if self.world.chance(self.world.faults.lost):
            self._return(RESET)
        else:
            self.on_its_way = True
            self.world.send(self.method, self.arrive)

    def arrive(self):
        if not self.on_its_way:
            return
        self.on_its_way = False
        if self.done is None:
            self.cancel()
        if (process := self.world.processes.get(self.address)) is None:
            self._return(REFUSED)
            return
        if self.method != "Check":
            self.world.note(self.method, "->", self.address)
        self.process = process
        process.open_calls[self] = None
        process.handlers[self.method](self)

    def answer(self, message=None, code=GrpcCode.OK):
        if self in self.process.open_calls:
            del self.process.open_calls[self]
            payload = message.SerializeToString() if message is not None else b""
            lost = self.world.chance(self.world.faults.lost)
            self._return(RESET if lost else PeerReply(code, payload))

    def _return(self, reply):
        def arrive():
            done = self.done
            self.cancel()
            if done and self.world.server is self.server:
                done(reply)

        self.world.send(f"{self.method} reply", arrive)


class ClientCall:
    """To the server. Like Ray's clients, a live sender repeats it until it is answered."""

    def __init__(self, sender, method, request, done):
        self.world, self.sender = sender.world, sender
        self.method, self.request, self.done = method, request.SerializeToString(), done
        self.reply = self._try = None
        self.refusals = []
        self.may_fail = False
        """An operator's command is not repeated after an error."""
        self.world.calls[self] = None
        self._leave()

    def connection_lost(self):
        attempt, self._try = self._try, None
        if attempt:
            if attempt.server is self.world.server and attempt.closed:
                attempt.closed(None)
            attempt.closed = None
            self._retry()

    def refused(self, attempt, code, details):
        assert code in (GrpcCode.UNAVAILABLE, GrpcCode.INTERNAL) or self.may_fail, details
        self.world.note("refusal", self.method)
        self.refusals.append(details)
        if attempt is self._try and self.may_fail:
            self.reply, self._try = details, None
            del self.world.calls[self]
        elif attempt is self._try:
            self.connection_lost()

    def answered(self, attempt, payload):
        if attempt is not self._try:
            return
        if self.world.chance(self.world.faults.lost):
            self.world.note("repeat", self.method)
            self.connection_lost()
            return
        self.reply, self._try = payload, None
        del self.world.calls[self]
        if self.done and self.sender.is_alive:
            self.done(payload)

    def _retry(self):
        self.world.later(0.2, self._leave)

    def _leave(self):
        if self.sender.is_alive:
            self.world.send(self.method, self._arrive)
        else:
            del self.world.calls[self]

    def _arrive(self):
        world = self.world
        if world.server is None or not world.server.slots or world.chance(world.faults.lost):
            self._retry()
            return
        world.note(self.method, "<-", self.sender.address)
        if self.method == "InternalKVPut":  # In place of the task events that a driver sends.
            world.env.clients.identify(self.sender.address.encode(), self.sender.job_id)
        self._try = Attempt(self, world.server)
        world.server.accept(self._try)
        if not self.sender.is_alive:
            self.connection_lost()


class Attempt:
    """What gRPC would hand the server: one try of a call."""

    def __init__(self, call, server):
        self.call, self.server = call, server
        self.closed = None
