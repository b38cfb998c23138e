"""The mean of a dataset over many files, on a local cluster: dask_mean.py DATASET FILE..."""

import sys

import dask.array
import h5cclient
from distributed import Client, LocalCluster


def main() -> None:
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    # A dataset travels as its path and name, and each worker reads through its node's daemon.
    parts = [dask.array.from_array(h5cclient.File(path)[sys.argv[1]]) for path in sys.argv[2:]]
    whole = dask.array.concatenate(parts)
    with LocalCluster(n_workers=2, dashboard_address=None) as cluster, Client(cluster):
        print(f"{len(whole)} rows, mean {whole.mean().compute():.6g}")


if __name__ == "__main__":
    main()
