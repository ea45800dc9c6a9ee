import time

import psutil


def wait_until(condition, what, timeout_s=60):
    """Poll until `condition()` is truthy, and return that value."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"Waited {timeout_s} s in vain until {what}")
        time.sleep(0.05)
    return value


def is_running(pid):
    """False for a zombie too: in a container, nothing may ever reap an orphan."""
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
