import logging

import pytest

from tests.simulation.server import StoreFault
from tests.simulation.stage import Stage


@pytest.fixture(autouse=True)
def no_errors_logged(caplog):
    yield
    errors = [
        each
        for each in caplog.get_records("call")
        if each.levelno >= logging.ERROR and not (each.exc_info and each.exc_info[0] is StoreFault)
    ]
    assert not errors, errors[0].exc_text or errors[0].getMessage()


@pytest.fixture
def new_stage():
    return Stage


@pytest.fixture
def stage():
    return Stage()
