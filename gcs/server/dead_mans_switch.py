"""Has the kernel end a leader that stops running for as long as its lease.

A call to a raylet passes through gRPC's threads after we have checked the lease. If the process is
frozen just then, only its death before it runs again keeps that call from going out.
"""

import signal

from gcs.storage.lease import Lease

_LEAST_SECONDS = 1.0  # Several ticks, so that a lease that is about to lapse ends nobody.


def install() -> None:
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGALRM})


def postpone(lease: Lease) -> None:
    """Call on each tick."""
    seconds = lease.seconds_left if lease.is_held else lease.seconds
    signal.setitimer(signal.ITIMER_REAL, max(_LEAST_SECONDS, seconds))
