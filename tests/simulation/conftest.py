import logging

import pytest

from tests.simulation.stage import Stage


@pytest.fixture(autouse=True)
def no_errors_logged(caplog):
    yield
    errors = [each for each in caplog.get_records("call") if each.levelno >= logging.ERROR]
    assert not errors, errors[0].exc_text or errors[0].getMessage()


@pytest.fixture
def new_stage():
    return Stage


@pytest.fixture
def stage():
    return Stage()
