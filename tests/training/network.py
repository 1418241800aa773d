"""A Ray cluster of real `ray start` nodes, each in namespaces of its own, on a network with no route out."""

import secrets
import subprocess
import sys
from pathlib import Path

import psutil

from tests.training.helpers import user_environment, wait_until

CHECKOUT = Path(__file__).parents[2]
HEAD_IP = "10.99.0.1"
ADDRESS = f"{HEAD_IP}:6379"

# Ray's own command, less the two steps that look outside: the API server's probes of cloud metadata
# addresses, and the look-up of the route to a public resolver.
RAY = """
import sys, ray._private.node, ray._private.services, ray.scripts.scripts
address = sys.argv[sys.argv.index("--node-ip-address") + 1]
ray._private.services.node_ip_address_from_perspective = lambda *_: address
ray._private.node.Node.start_api_server = lambda *_, **__: None
ray.scripts.scripts.main()
"""

# Covers each folder with an empty one, and then puts back the Python environment, which may lie in one.
HIDE = """
exec 3< "$0"
for folder in "$@"; do [ ! -d "$folder" ] || mount -t tmpfs none "$folder"; done
mkdir -p "$0" && mount --no-canonicalize --bind /proc/self/fd/3 "$0"
"""


class Host:
    """Namespaces held by one process. When it dies, so does everything in them."""

    def __init__(self, name):
        spaces = ["--net", "--mount", "--uts", "--pid", "--fork", "--mount-proc", "--kill-child"]
        script = f"hostname {name} && ip link set lo up && echo ready && exec cat"
        self.holder = psutil.Popen(
            ["unshare", *spaces, "sh", "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        assert self.holder.stdout.readline()
        self.pid = self.holder.children()[0].pid
        self.inside = ["nsenter", "--target", str(self.pid), "--net", "--mount", "--uts", "--pid"]

    def run(self, *command, **options):
        return subprocess.run([*self.inside, *map(str, command)], check=True, **options)

    def can_see(self, path):
        return subprocess.run([*self.inside, "test", "-e", path]).returncode == 0

    def kill(self):
        if self.holder.poll() is None:
            self.holder.kill()
            self.holder.communicate()


class Network:
    def __init__(self, folder):
        self.folder = folder
        self.hosts, self.nodes = [], []
        self.environment = user_environment() | {
            "HOME": str(folder),
            "TMPDIR": "/tmp",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            "RAY_USAGE_STATS_ENABLED": "0",
            # Ray's default is to wait half a minute before it takes a silent node for dead.
            "RAY_health_check_initial_delay_ms": "1000",
            "RAY_health_check_period_ms": "1000",
            "RAY_health_check_timeout_ms": "2000",
            "RAY_health_check_failure_threshold": "3",
        }

    def start_head(self):
        """It has no cores, so all work must reach the workers."""
        self.head = self._host("head")
        self.head.run("ip", "link", "add", "hub", "up", "type", "bridge")
        self.head.run("ip", "address", "add", f"{HEAD_IP}/24", "dev", "hub")
        self.head.run("mount", "-t", "tmpfs", "none", "/dev/shm")
        options = ["--head", "--port", 6379, "--include-dashboard", "false", "--temp-dir", "/dev/shm/ray"]
        self._wait_for(self._start_ray(self.head, HEAD_IP, "--num-cpus", 0, *options))

    def add_workers(self, *names):
        starting = [self._add_worker(name) for name in names]
        for _, node in starting:
            self._wait_for(node)
        return {name: host for name, (host, _) in zip(names, starting, strict=True)}

    def close(self):
        for host in self.hosts:
            host.kill()
        for process, _ in self.nodes:
            process.wait()

    def _host(self, name):
        self.hosts.append(Host(name))
        return self.hosts[-1]

    def _add_worker(self, name):
        host = self._host(name)
        link, ip = f"link{len(self.hosts)}", f"10.99.0.{len(self.hosts)}"
        in_head = ["nsenter", "--target", str(self.head.pid), "--net"]
        peer = ["peer", "name", "eth0", "netns", str(host.pid)]
        subprocess.run(
            [*in_head, "ip", "link", "add", link, "up", "master", "hub", "type", "veth", *peer], check=True
        )
        host.run("ip", "address", "add", f"{ip}/24", "dev", "eth0")
        host.run("ip", "link", "set", "eth0", "up")
        host.run("sh", "-ec", HIDE, sys.prefix, CHECKOUT, self.folder.parent, "/tmp", "/dev/shm")
        return host, self._start_ray(host, ip, "--num-cpus", 1, "--address", ADDRESS)

    def _start_ray(self, host, ip, *options):
        log = self.folder / f"{ip}.log"
        command = [sys.executable, "-c", RAY, "start", "--block", "--node-ip-address", ip, *options]
        with log.open("w") as output:
            process = subprocess.Popen(
                [*host.inside, *map(str, command), "--object-store-memory", "100000000"],
                env=self.environment | {"PYTHONUNBUFFERED": "1"},
                stdout=output,
                stderr=subprocess.STDOUT,
            )
        self.nodes.append((process, log))
        return process, log

    def _wait_for(self, node):
        process, log = node
        wait_until(lambda: "Ray runtime started" in log.read_text() or process.poll() is not None)
        assert process.poll() is None, log.read_text()
