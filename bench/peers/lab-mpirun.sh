#!/usr/bin/env bash
# Runs an MPI program with Open MPI over TCP, a rank on each of two lab nodes:
#
#   edgedsm run lab-mpirun.sh EMPTY_FOLDER PROGRAM [ARGS...]
#
# Node 0 runs mpirun. In place of ssh, mpirun calls this script, which leaves the command for the
# remote daemon in the folder. Node 1 waits for it there, and runs it.
set -euo pipefail

if [[ -n ${LAB_MPIRUN_FOLDER:-} ]]; then
  shift # the host
  echo "$*" >"$LAB_MPIRUN_FOLDER/draft"
  mv "$LAB_MPIRUN_FOLDER/draft" "$LAB_MPIRUN_FOLDER/daemon"
  exit
fi

if [[ ${EDGEDSM_NODES:-} != 2 || ${EDGEDSM_NICS:-} != lab0* || $# -lt 2 ]]; then
  echo "usage, in a lab of 2 nodes with namespaces: $0 EMPTY_FOLDER PROGRAM [ARGS...]" >&2
  exit 2
fi
folder=$(realpath "$1")
shift
export TMPDIR=$folder/node$EDGEDSM_NODE
mkdir "$TMPDIR"
# mpirun splits its agent's name at spaces, so it gets a name with no folder in it.
ln -s "$(realpath "$0")" "$TMPDIR/lab-mpirun-agent"
PATH=$TMPDIR:$PATH

if [[ $EDGEDSM_NODE == 1 ]]; then
  until [[ -e $folder/daemon ]]; do
    ((SECONDS < 100)) || { echo "$0: mpirun has not started a daemon" >&2 && exit 1; }
    sleep 0.02
  done
  exec bash "$folder/daemon"
fi

LAB_MPIRUN_FOLDER=$folder exec mpirun.openmpi \
  --allow-run-as-root --host 10.77.0.1,10.77.0.2 -n 2 --bind-to none --leave-session-attached \
  --mca plm rsh --mca plm_rsh_agent lab-mpirun-agent --mca plm_rsh_no_tree_spawn 1 \
  --mca ras ^slurm --mca oob_tcp_if_include lab0 --mca rtc ^hwloc \
  --mca pml ob1 --mca osc pt2pt --mca btl tcp,self --mca btl_tcp_if_include "$EDGEDSM_NICS" \
  "$@"
