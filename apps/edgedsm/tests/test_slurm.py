"""Programs that srun starts, with real Slurm and MUNGE daemons. `./dev test-long` runs these."""

import os
import shlex
from contextlib import suppress

import pytest

from jobs import ACTOR, wait_until
from schedulers import Scheduled
from sites import DAEMONS, open_site

CPUS = sorted(os.sched_getaffinity(0))
CONFIGURATION = """\
ClusterName=site
SlurmctldHost=login
SlurmUser=tester
SlurmdUser=tester
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd-%n.pid
SlurmdLogFile={folder}/slurmd-%n.log
TmpFS={folder}/spool-%n
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/affinity
SelectType=select/cons_tres
ReturnToService=2
SlurmdParameters=config_overrides
NodeName=alpha,beta CPUs={cpus}
PartitionName=all Nodes=alpha,beta Default=YES State=UP
"""


@pytest.fixture(scope="module")
def site():
    assert (DAEMONS / "usr/sbin/slurmd-wlm").exists(), "./dev test-long unpacks Slurm"
    # An installation would make these links.
    for name in ("slurmctld", "slurmd", "slurmstepd"):
        with suppress(FileExistsError):
            (DAEMONS / "usr/sbin" / name).symlink_to(f"{name}-wlm")
    # Slurm looks for its own parts under /usr.
    lower = shlex.quote(f"lowerdir={DAEMONS}/usr:/usr")
    with open_site(f"mount -t overlay overlay -o {lower} /usr") as site:
        folder = site.folder
        settings = CONFIGURATION.format(folder=folder, cpus=max(os.cpu_count(), 2))
        (folder / "slurm.conf").write_text(settings)
        (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
        (folder / "munge.key").write_bytes(os.urandom(128))
        (folder / "munge.key").chmod(0o600)
        files = (f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed"))
        site.start_daemon("login", "munged", "munged", "-Ff", "-S", folder / "munge.socket", *files)
        site.wait_for_log("login", "munged", "Created")
        configured = ["env", f"SLURM_CONF={folder}/slurm.conf"]
        site.start_daemon("login", "slurmctld", *configured, "slurmctld", "-D")
        site.wait_for_log("login", "slurmctld", "Running as primary controller")
        for host in ("alpha", "beta"):
            site.start_daemon(host, "slurmd", *configured, "slurmd", "-D")
            site.wait_for_log(host, "slurmd", "slurmd started")
        site.admit_residents()
        idle = [*configured, "sinfo", "-h", "-t", "idle", "-o", "%D"]
        wait_until(lambda: site.command(*idle).stdout == "2\n", "both hosts had registered")
        yield site


def srun(site, *words, **variables):
    variables |= {"SLURM_CONF": f"{site.folder}/slurm.conf", "EDGEDSM_NICS": "office"}
    done = site.command("env", *map("=".join, variables.items()), "srun", *words)
    print((site.folder / "slurmd-alpha.log").read_text())  # shown if the test fails
    site.wait_until_idle()
    return done


@pytest.fixture
def start(site):
    placing = ["--mpi=pmix", "-N2", "-n3", "--cpu-bind=none"]
    return lambda *command, **variables: srun(site, *placing, *command, **variables)


class TestSrun(Scheduled):
    pass


def test_without_pmix_the_cure_is_given(site):
    done = srun(site, "--mpi=none", "-N2", ACTOR, "place")
    assert done.returncode != 0 and done.stdout == "" and "srun --mpi=pmix" in done.stderr


@pytest.mark.skipif(len(CPUS) < 2, reason="there is one CPU")
def test_every_thread_stays_on_the_cpus_that_slurm_gave(site):
    binding = f"--cpu-bind=map_cpu:{CPUS[1]},{CPUS[0]}"
    done = srun(site, "--mpi=pmix", "-N1", "-n2", "-l", binding, ACTOR, "place", "cpus", "report")
    assert done.returncode == 0, done.stderr
    assert set(done.stdout.splitlines()) == {
        *("0: 0 of 2, 0 of 1 here", f"0: a thread may use CPU {CPUS[1]}"),
        *("1: 1 of 2, 0 of 1 here", f"1: a thread may use CPU {CPUS[0]}"),
    }
