"""A site for tests: a login host and three others, each with a real sshd, made of namespaces.

Everything runs as one ordinary user, with scratch keys and home, and no route to anywhere else.

    host    management   rail 0        rail 1        alone
    login   10.99.0.1
    alpha   10.99.0.2    a0            a1
    beta    10.99.0.3    b1            b0                      (its names are in the other order)
    gamma   10.99.0.4    g0            g1, MTU 1500  stray
    void    10.99.0.9    drops every packet
"""

import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

import jobs
from jobs import BUILD, HELPER, wait_until

DAEMONS = BUILD / "daemons"
ADDRESSES = {"login": 1, "alpha": 2, "beta": 3, "gamma": 4, "void": 9}
NICS = {
    "alpha": [("a0", 0, 9000), ("a1", 1, 9000)],
    "beta": [("b0", 1, 9000), ("b1", 0, 9000)],
    "gamma": [("g0", 0, 9000), ("g1", 1, 1500), ("stray", 2, 9000)],
}
HOST_FILE = "alpha nics=a0,a1\nbeta nics=b0,b1\ngamma nics=g0,g1\n"
# Nothing of a site outlives this, even if the test's own process is killed.
LIFETIME_S = 900
UNPRIVILEGED = "setpriv --inh-caps=-all --ambient-caps=-all"


class Site:
    def __init__(self, folder, mounts=""):
        """`mounts` are shell commands for the site's root, before its user takes over."""
        self.folder = folder
        self.home = folder / "home"
        self.hosts = {}
        self.plain_helper = shutil.copy(HELPER, folder)
        self._write_files()
        # The capability is on a copy in memory that only the site sees, and counts only there.
        as_root = f"""set -e; cd {shlex.quote(str(folder))}
            for file in passwd group hosts; do mount --bind $file /etc/$file; done
            mkdir granted; mount -t tmpfs none granted; cp {HELPER.name} granted/helper
            setcap cap_net_raw=ep granted/helper
            mount --bind granted/helper {shlex.quote(str(HELPER))}
            {mounts}
            exec unshare --map-user=1000 --map-group=1000 --keep-caps -m -n -u sh"""
        self._shell = subprocess.Popen(
            ["unshare", "--map-root-user", "--mount", "sh", "-c", as_root],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.administer("hostname login")
        self.hosts["login"] = self._shell.pid
        self._owner = namespace(self._shell.pid, "user")
        assert self._owner != namespace("self", "user")
        assert namespace(self._shell.pid, "net") != namespace("self", "net")

    def start(self, sshd):
        self._lay_cables()
        for host in NICS:
            self.administer("echo 0 >/proc/sys/net/ipv4/ip_unprivileged_port_start", host)
            self.start_daemon(host, "sshd", sshd, "-D", "-e", "-f", self.folder / "sshd_config")
        for host in NICS:
            self.wait_for_log(host, "sshd", "Server listening")
        self.admit_residents()

    def admit_residents(self):
        """The processes that run now are the hosts' own, and no job's."""
        self._residents = set(self.processes())

    def _write_files(self):
        ssh = self.home / ".ssh"
        ssh.mkdir(parents=True, mode=0o700)
        for key in (ssh / "id_ed25519", self.folder / "host_key"):
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
        shutil.copy(ssh / "id_ed25519.pub", ssh / "authorized_keys")
        files = {
            ssh / "known_hosts": "* " + (self.folder / "host_key.pub").read_text(),
            ssh / "config": "KexAlgorithms curve25519-sha256\n",
            "passwd": f"root:*:0:0::/:/bin/sh\ntester:*:1000:1000::{self.home}:/bin/sh\n",
            "group": "root:x:0:\ntester:x:1000:\n",
            "hosts": "127.0.0.1 localhost\n"
            + "".join(f"10.99.0.{number} {host}\n" for host, number in ADDRESSES.items()),
            "sshd_config": f"HostKey {self.folder}/host_key\nListenAddress 0.0.0.0\n"
            "PidFile none\nStrictModes no\nPasswordAuthentication no\n",
        }
        for path, text in files.items():
            (self.folder / path).write_text(text)
            (self.folder / path).chmod(0o600)

    def _lay_cables(self):
        switch = ["link set lo up"]
        for bridge in ("office", "rail0", "rail1", "rail2"):
            switch.append(f"link add {bridge} up mtu 9000 type bridge")
        switch.append("address add 10.99.0.1/24 dev office")
        switch.append("neighbour add 10.99.0.9 lladdr 02:00:00:00:00:09 dev office")
        own = {}
        for host, nics in NICS.items():
            holder = f"unshare -n -u sh -c 'hostname {host}; exec sleep {LIFETIME_S}'"
            process = int(self.administer(f"{holder} >/dev/null & echo $!"))
            wait_until(lambda p=process: Path(f"/proc/{p}/comm").read_text() == "sleep\n", host)
            self.hosts[host] = process
            own[host] = ["link set lo up"]
            cables = [(nic, f"rail{rail}", 10 + rail, mtu) for nic, rail, mtu in nics]
            for nic, bridge, subnet, mtu in [("office", "office", 0, 1500), *cables]:
                port = f"{host}-{nic}"
                switch.append(f"link add {port} mtu 9000 type veth peer {nic} netns {process}")
                switch.append(f"link set {port} master {bridge} up")
                own[host].append(f"address add 10.99.{subnet}.{ADDRESSES[host]}/24 dev {nic}")
                own[host].append(f"link set {nic} mtu {mtu} up")
        for host, commands in {"login": switch, **own}.items():
            lines = shlex.quote("\n".join(commands))
            self.administer(f"echo {lines} | ip -batch -", host)
        self._await_ports()

    def _await_ports(self):
        ports = sum(len(nics) + 1 for nics in NICS.values())
        wait_until(
            lambda: self.administer("bridge link").count("state forwarding") == ports,
            "the switch was ready",
        )

    def administer(self, command, host="login"):
        """Runs a shell command with every capability in the site, and gives its output."""
        if host != "login":
            command = f"nsenter -t {self.hosts[host]} -n -u sh -c {shlex.quote(command)}"
        self._shell.stdin.write(f'{{ {command}\n}} </dev/null; echo "status $?"\n')
        self._shell.stdin.flush()
        output = ""
        while not (line := self._shell.stdout.readline()).startswith("status "):
            assert line, "the site has gone"
            output += line
        assert line == "status 0\n", command
        return output

    def start_daemon(self, host, name, *command):
        words = shlex.join(str(word) for word in command)
        daemon = f"{UNPRIVILEGED} timeout {LIFETIME_S} {words}; echo it has ended"
        self.administer(f": >{host}.{name}.log; ({daemon}) >>{host}.{name}.log 2>&1 &", host)

    def wait_for_log(self, host, name, text):
        def is_there():
            log = (self.folder / f"{host}.{name}.log").read_text()
            assert "it has ended" not in log, log
            return text in log

        wait_until(is_there, f"{name} ran on {host}")

    @contextmanager
    def changed(self, host, change, undo):
        self.administer(change, host)
        try:
            yield
        finally:
            self.administer(undo, host)
            self._await_ports()

    @contextmanager
    def watching(self, host, nic):
        """Gives bytes that hold, after the block, every frame that crossed a NIC's switch port."""
        path, seen = self.folder / "frames", bytearray()
        path.unlink(missing_ok=True)
        record = [sys.executable, "-S", str(Path(__file__).with_name("record.py"))]
        process = int(self.administer(f"{shlex.join(record)} {host}-{nic} frames >&2 & echo $!"))
        try:
            wait_until(path.exists, "the port was watched")
            yield seen
            # The recorder has caught up once it has a frame that was sent after the others.
            last = "import socket; s = socket.socket(17, 3); s.sendto(b'the last one' * 5, (%r, 0))"
            self.administer(shlex.join([sys.executable, "-Sc", last % f"{host}-{nic}"]))
            wait_until(lambda: b"the last one" in path.read_bytes(), "all frames were recorded")
            seen += path.read_bytes()
        finally:
            os.kill(process, signal.SIGKILL)

    def user_on(self, host="login"):
        """A command prefix that runs the rest as the site's user, in the home folder."""
        enter = f"nsenter -t {self.hosts[host]} -U -m -n -u --preserve-credentials".split()
        return [*enter, "env", "-C", str(self.home), "-u", "SSH_AUTH_SOCK", f"HOME={self.home}"]

    def command(self, *words, host="login", **options):
        return subprocess.run(
            [*self.user_on(host), *map(str, words)],
            capture_output=True,
            text=True,
            timeout=jobs.PATIENCE_S,
            **({"input": ""} | options),
        )

    def host_file(self, text=HOST_FILE):
        descriptor, path = tempfile.mkstemp(dir=self.folder)
        os.write(descriptor, text.encode())
        os.close(descriptor)
        return path

    def job(self, *arguments, hosts=HOST_FILE, under=(), **options):
        wrapper = [*self.user_on(), *under]
        return jobs.Job("--hosts", self.host_file(hosts), *arguments, wrapper=wrapper, **options)

    def run(self, *arguments, check=True, **options):
        with self.job(*arguments, **options) as job:
            result = job.finish(check)
        self.wait_until_idle()
        return result

    def processes(self, host=None):
        """The names of the site's live processes, or one host's, by process id."""
        kind = "user" if host is None else "net"
        wanted = self._owner if host is None else namespace(self.hosts[host], kind)
        found = {}
        for path in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if namespace(path.name, kind) == wanted and (path / "cmdline").read_bytes():
                    found[int(path.name)] = (path / "comm").read_text().strip()
        return found

    def guests(self, host):
        """The processes that have come to a host since the site started, apart from daemons."""
        return {
            process: name
            for process, name in self.processes(host).items()
            if process not in self._residents and name != "sshd"
        }

    def wait_until_idle(self):
        wait_until(lambda: not any(map(self.guests, NICS)), "the job had left every host")

    def close(self):
        def all_ended():
            left = self.processes()
            for process in left:
                with suppress(ProcessLookupError):
                    os.kill(process, signal.SIGKILL)
            return not left

        wait_until(all_ended, "the site's processes had ended")
        self._shell.communicate()


def namespace(process, kind):
    return os.readlink(f"/proc/{process}/ns/{kind}")


@contextmanager
def open_site(mounts=""):
    if jobs.needs_lab.args[0]:
        pytest.skip(jobs.needs_lab.kwargs["reason"])
    sshd = shutil.which("sshd", path=f"{DAEMONS}/usr/sbin:/usr/sbin")
    if sshd is None:
        pytest.skip("there is no sshd; ./dev test unpacks one")
    with tempfile.TemporaryDirectory() as folder:
        site = Site(Path(folder), mounts)
        try:
            site.start(sshd)
            yield site
        finally:
            site.close()
