from tests.storage.conftest import new_server

__all__ = ["new_server"]
