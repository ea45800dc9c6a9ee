"""The methods of `lean_gcs.Admin` behind `gcs backup`. None of them takes a path."""

from dataclasses import dataclass

from gcs.base.json_types import Json
from gcs.ports.replies import Reply
from gcs.services.admin_methods import NoArguments, admin_routes, encode, json_method
from gcs.storage.backup import Backups
from gcs.transport.methods import Routes


@dataclass(frozen=True, slots=True)
class _Copy:
    id: str


@dataclass(frozen=True, slots=True)
class _Piece:
    id: str
    offset: int


class BackupService:
    def __init__(self, backups: Backups) -> None:
        self._backups = backups

    def routes(self) -> Routes:
        return admin_routes(
            StartBackup=json_method(self._start, NoArguments),
            ReadBackup=json_method(self._read, _Piece),
            EndBackup=json_method(self._end, _Copy),
        )

    def _start(self, arguments: NoArguments, call: Reply) -> None:
        left: list[bool] = []

        def done(copy_id: str, size: int) -> None:
            if left:
                self._backups.end(copy_id)
            else:
                call.send(encode({"id": copy_id, "bytes": size}))

        call.park(lambda: left.append(True))
        self._backups.start(done, call.fail)

    def _read(self, piece: _Piece, call: Reply) -> bytes:
        return self._backups.read(piece.id, piece.offset)

    def _end(self, copy: _Copy, call: Reply) -> Json:
        self._backups.end(copy.id)
        return {}
