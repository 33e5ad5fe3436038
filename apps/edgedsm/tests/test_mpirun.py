"""Programs that Open MPI's mpirun starts, over ssh, and that find each other by PMIx."""

import os
import shutil

import pytest

from jobs import ACTOR
from schedulers import Scheduled

pytestmark = pytest.mark.skipif(not shutil.which("mpirun.openmpi"), reason="there is no Open MPI")
MPIRUN = "mpirun.openmpi --mca oob_tcp_if_include office --mca plm_rsh_no_tree_spawn 1".split()


@pytest.fixture
def start(site):
    def run(*command, **variables):
        variables |= {"EDGEDSM_NICS": "office", "EDGEDSM_LINK_TYPE": "udp"}
        exports = [word for pair in variables.items() for word in ("-x", "=".join(pair))]
        placing = ["--host", "alpha:2,beta", "--bind-to", "none"]
        done = site.command("env", f"TMPDIR={site.folder}", *MPIRUN, *placing, *exports, *command)
        site.wait_until_idle()
        return done

    return run


class TestMpirun(Scheduled):
    pass


def test_no_task_leaves_while_another_may_still_fetch_its_values(start):
    done = start(ACTOR, "2:become=sleep 0.3; echo late; exit 1", "report={}", "place")
    assert done.stdout == "late\n"


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="there is one CPU")
def test_tasks_bound_to_cpus_of_their_own_share_none(site):
    placing = "-n 2 --use-hwthread-cpus --bind-to hwthread".split()
    done = site.command("env", f"TMPDIR={site.folder}", *MPIRUN, *placing, ACTOR, "place", "report")
    assert sorted(done.stdout.splitlines()) == ["0 of 2, 0 of 1 here", "1 of 2, 0 of 1 here"]


def test_other_jobs_do_not_load_libpmix(site):
    done = site.command("env", "LD_DEBUG=files", ACTOR, "place")
    assert "libmultiedge" in done.stderr and "libpmix" not in done.stderr


@pytest.mark.parametrize("variable", ["SLURM_STEP_NUM_TASKS", "PMI_SIZE"])
def test_tasks_without_pmix_do_not_each_run_alone(site, variable):
    done = site.command("env", f"{variable}=2", ACTOR, "place")
    assert done.returncode != 0 and done.stdout == "" and "srun --mpi=pmix" in done.stderr
