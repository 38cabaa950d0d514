"""A Ray cluster on loopback that talks to nothing else. Run as a script, this file is that cluster."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil


def private_environment(home):
    """Keeps Ray's processes, and a program that joins them, on this computer and out of the user's files."""
    # Without this file the head asks the cloud providers' metadata addresses, even with statistics off.
    Path(home, "ray_bootstrap_config.yaml").write_text("{}\n")
    return {name: value for name, value in os.environ.items() if not name.startswith("RAY_")} | {
        "HOME": str(home),
        "RAY_TMPDIR": str(home),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "",  # Or the head reports that statistics are off.
        # Despite its name: take 127.0.0.1 as the node's address, not the route to a public DNS server.
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_AUTH_MODE": "token",
    }


class LoopbackCluster:
    """Starts with a head of one CPU; use it in a `with`. Give `environment` to whatever joins it."""

    def __enter__(self):
        self._home = tempfile.TemporaryDirectory(prefix="ray")  # Short, since it holds sockets.
        self.environment = private_environment(self._home.name)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self._process = subprocess.Popen([sys.executable, "-P", __file__], env=self.environment, **pipes)
        try:
            self.head = self.add_node()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        kill_tree(psutil.Process(self._process.pid))
        self._process.communicate()
        self._home.cleanup()

    def add_node(self, gpus=0):
        """The new node's raylet, below which all its workers run. Its `gpus` are only declared."""
        print(gpus, file=self._process.stdin, flush=True)
        self.address, pid = json.loads(self._process.stdout.readline())
        return psutil.Process(pid)


def kill_tree(root):
    """As a power cut would: no process has the time to say goodbye."""
    kill_all([root, *root.children(recursive=True)])


def kill_all(processes):
    for action in (psutil.Process.suspend, psutil.Process.kill):
        for process in processes:
            with contextlib.suppress(psutil.NoSuchProcess):
                action(process)


def serve():
    """Adds a node for each line of input, which gives its GPUs."""
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    from ray._private.accelerators import get_all_accelerator_resource_names
    from ray.cluster_utils import Cluster

    # A count that is given is not detected; detecting a TPU asks a metadata address.
    none = dict.fromkeys(get_all_accelerator_resource_names() - {"GPU"}, 0)
    node = {"node_ip_address": "127.0.0.1", "num_cpus": 1, "resources": none}
    checks = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 500}
    head = {"include_dashboard": False, "no_monitor": True, "_system_config": checks}
    cluster = Cluster(shutdown_at_exit=False)
    for line in sys.stdin:
        node["num_gpus"] = int(line)
        added = cluster.add_node(**node, **({} if cluster.head_node else head), include_log_monitor=False)
        pid = added.all_processes["raylet"][0].process.pid
        print(json.dumps([cluster.address, pid]), file=replies, flush=True)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        serve()
    finally:
        kill_all(psutil.Process().children(recursive=True))
