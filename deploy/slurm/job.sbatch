#!/bin/bash
#SBATCH --job-name=h5cached
# Runs a program's tasks with one daemon on each node of the job. It needs no root.
#
#     sbatch --nodes=4 --ntasks-per-node=16 job.sbatch PROGRAM [ARGUMENT...]
#
# Options for the daemons go in $H5CACHED_OPTIONS. Their memory counts towards the job's.
set -euo pipefail
(($#)) || { echo "usage: sbatch job.sbatch PROGRAM [ARGUMENT...]" >&2 && exit 2; }
read -ra options <<<"${H5CACHED_OPTIONS-}"

# --overlap leaves the processors and the memory to the program's step as well.
on_each_node=(srun --overlap --nodes="$SLURM_JOB_NUM_NODES" --ntasks="$SLURM_JOB_NUM_NODES"
    --ntasks-per-node=1 --cpu-bind=none --mpi=none --input=none)

# The same name on every node, on its own disk. mkdir fails if somebody else was there first.
folder=$(mktemp --dry-run "/tmp/h5cached-job$SLURM_JOB_ID.XXXXXX")
export H5C_SOCKET=$folder/socket
"${on_each_node[@]}" mkdir --mode=700 "$folder"

clean_up() {
    "${on_each_node[@]}" h5cctl stop || kill "$daemons" || true
    wait "$daemons" || true
    "${on_each_node[@]}" rm -rf "$folder"
}

# A step of their own, so that they outlive each step of the program.
"${on_each_node[@]}" --whole h5cached "${options[@]}" &
daemons=$!
trap clean_up EXIT
"${on_each_node[@]}" timeout 30 sh -c 'until h5cctl ping 2>/dev/null; do sleep 0.1; done'

srun --overlap "$@"

"${on_each_node[@]}" --label h5cctl stats
