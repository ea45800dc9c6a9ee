"""Stands in for `gcs.server` under the real supervisor, and reports how it was started.

The test's folder holds `plan`, with one word for each life: `serve`, `fail` or `crash`. The last
word repeats. Each life appends a JSON line to `lives`, and the signals that it gets to `signals`.
"""

import json
import os
import signal
import sys
from pathlib import Path

PORT = 4321


def main():
    folder = Path(os.environ["FAKE_SERVER_FOLDER"])
    plan = (folder / "plan").read_text().split()
    life_number = len((folder / "lives").read_text().splitlines())
    action = plan[min(life_number, len(plan) - 1)]

    handled = {signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2}
    inherited_mask = signal.pthread_sigmask(signal.SIG_BLOCK, handled)
    if action != "fail":
        os.write(int(os.environ["LEAN_GCS_READY_FD"]), f"{PORT}\n".encode())
        os.close(int(os.environ["LEAN_GCS_READY_FD"]))
    print("the server's stdout", flush=True)
    life = {
        "pid": os.getpid(),
        "flags": sys.argv[1:],
        "environment": dict(os.environ),
        "blocked": sorted(inherited_mask),
    }
    with (folder / "lives").open("a") as lives:
        lives.write(json.dumps(life) + "\n")

    if action != "serve":
        print(f"the server's stderr: {action}", file=sys.stderr)
        sys.exit(3)
    while True:
        number = signal.sigwait(handled)
        with (folder / "signals").open("a") as signals:
            signals.write(f"{number.name}\n")
        if number in (signal.SIGTERM, signal.SIGINT):
            return


if __name__ == "__main__":
    main()
