"""Sums an array on a Dask cluster, and gets the bits of one call with any number of workers.

    pip install ".[dask]" && python examples/dask_sum/dask_sum.py

Mapal sums by a fixed binary tree. Chunks of one power-of-two length are subtrees of it, and so is a
shorter last one, so the sum of the chunks' sums is the very same tree.
"""

from pathlib import Path

import dask.array as da
import numpy as np
from dask.distributed import Client, LocalCluster

import mapal


def distributed_sum(module: mapal.Module, xs: da.Array, chunk: int) -> np.float32:
    if chunk < 1 or chunk & (chunk - 1):
        raise ValueError(f"`chunk` must be a power of two, not {chunk}")
    # Dask pickles the module with the tasks, and each worker loads it once.
    sums = xs.rechunk(chunk).map_blocks(
        lambda part: module.total(part).reshape(1), chunks=(1,), meta=np.empty(0, np.float32)
    )
    return module.total(sums.compute())


def main() -> None:
    module = mapal.load(Path(__file__).with_name("sum.mapal"))
    xs = np.random.default_rng(0).standard_normal(1_000_003, np.float32)
    with LocalCluster(n_workers=3, dashboard_address=None) as cluster, Client(cluster):
        print("on the cluster:", distributed_sum(module, da.from_array(xs), chunk=1 << 16))
    print("in one call:   ", module.total(xs))


if __name__ == "__main__":
    main()
