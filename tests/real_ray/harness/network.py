"""Hosts on one machine: network namespaces on a bridge, inside a namespace with no way out."""

import contextlib
import os
import shutil
import signal
import subprocess

from tests.real_ray.harness.remote_python import RemotePython
from tests.real_ray.harness.waiting import wait_until

_PREPARE = 'mount -t tmpfs tmpfs /run && ip link set lo up && "$@"; exit $?'


def python_with_own_network(sandbox):
    """A `RemotePython` that may make a `Network`. Whatever it starts ends with it."""
    as_root = [] if os.geteuid() == 0 else ["--user", "--map-root-user"]
    spaces = ["--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
    launcher = ["unshare", *as_root, *spaces, "sh", "-c", _PREPARE, "sh"]
    trial = "ip netns add one && ip link add type bridge && ip link add type veth"
    if (
        not shutil.which("unshare")
        or sandbox.run(*launcher, "sh", "-c", trial, check=False).returncode
    ):
        import pytest  # Here, since every driver imports this package.

        pytest.skip("needs network namespaces, veth and a bridge, which `ip` cannot make here")
    return RemotePython(sandbox, launcher)


class Network:
    """The process that makes it is on the bridge too."""

    def __init__(self, *names):
        _ip("link add bridge0 type bridge")
        _ip("address add 10.77.0.1/24 dev bridge0")
        _ip("link set bridge0 up")
        self.hosts = {name: Host(name, number) for number, name in enumerate(names, 11)}
        for host in self.hosts.values():
            # Or failing ARP would tell everyone that a silent host is gone.
            for other in self.hosts.values():
                _ip(f"-n {host.name} neighbour add {other.ip} lladdr {other.mac} dev eth0")


class Host:
    def __init__(self, name, number):
        self.name, self.ip, self.mac = name, f"10.77.0.{number}", f"02:00:00:00:00:{number:02x}"
        self.launcher = ("ip", "netns", "exec", name)
        self._cable = f"to-{name}"
        _ip(f"netns add {name}")
        _ip(f"link add {self._cable} up type veth peer eth0 address {self.mac} netns {name}")
        _ip(f"-n {name} address add {self.ip}/24 dev eth0")
        _ip(f"-n {name} link set eth0 up")
        _ip(f"-n {name} link set lo up")
        self.heal()

    def cut_off(self):
        """Its packets vanish, in both directions."""
        _ip(f"link set {self._cable} nomaster")

    def heal(self):
        _ip(f"link set {self._cable} master bridge0")

    def pids(self):
        return [int(pid) for pid in _ip(f"netns pids {self.name}").split()]

    def kill(self):
        def none_was_left():
            for pid in (pids := self.pids()):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            return not pids

        wait_until(none_was_left, f"nothing runs on {self.name}")


def _ip(words):
    return subprocess.run(["ip", *words.split()], check=True, capture_output=True, text=True).stdout
