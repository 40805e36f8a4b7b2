"""Relayouts a chunked array on a Dask cluster, where restride does each chunk in one pass.

Needs dask[array,distributed]. The cluster is local; give `Client` an address to use your own.
"""

from typing import Any

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

import restride as rs


def to_planes(chunk: Any) -> Any:
    return rs.to(chunk, dtype="float32", layout="NHWC->NCHW", scale=1 / 255)


def relayout(frames: da.Array) -> da.Array:
    """`map_blocks` does not permute the grid of chunks, so keep each frame whole in one."""
    frames = frames.rechunk({1: -1, 2: -1, 3: -1})
    chunks = tuple(frames.chunks[axis] for axis in (0, 3, 1, 2))
    return frames.map_blocks(to_planes, chunks=chunks, meta=np.empty((0,) * 4, "float32"))


if __name__ == "__main__":
    with (
        LocalCluster(
            host="127.0.0.1", dashboard_address="127.0.0.1:0", n_workers=2, threads_per_worker=1
        ) as cluster,
        Client(cluster) as client,
    ):
        frames = da.random.default_rng(0).integers(
            256, size=(22, 180, 320, 3), dtype="uint8", chunks=(4, 90, 320, 3)
        )
        planes = relayout(frames).compute()

        expected = frames.compute().transpose(0, 3, 1, 2) * np.float32(1 / 255)
        assert planes.dtype == "float32" and np.array_equal(planes, expected)
        results = client.run(lambda: rs.memory_stats()["allocations"])
        assert sum(results.values()) >= frames.numblocks[0]
        print(f"{frames.shape} uint8 to {planes.shape} float32, on {len(results)} workers")
