"""Blocks of a KV cache, from 32 layers, to pinned memory and back. Each way is one launch."""

import numpy as np

import restride as rs

LAYERS, GPU_BLOCKS, HOST_BLOCKS = 32, 16, 8
BLOCK = (16, 2, 64)  # tokens, heads, and the size of a head

random = np.random.default_rng(0)
contents = [random.random((2, GPU_BLOCKS, *BLOCK)).astype(np.float16) for _ in range(LAYERS)]
on_gpu = [rs.to(keys_and_values, "cuda") for keys_and_values in contents]
on_host = [rs.empty((2, HOST_BLOCKS, *BLOCK), "float16", device="pinned") for _ in range(LAYERS)]

side = rs.Stream("cuda")
evicted, parked, restored = [3, 9, 14], [0, 1, 5], [7, 2, 11]
rs.copy_blocks(on_host, on_gpu, parked, evicted, axis=1, stream=side)
rs.copy_blocks(on_gpu, on_host, restored, parked, axis=1, stream=side)
side.synchronize()

for layer, before in zip(on_gpu, contents, strict=True):
    assert np.array_equal(rs.to(layer, "cpu", like=before)[:, restored], before[:, evicted])
print(f"blocks {evicted} of {LAYERS} layers came back as blocks {restored}")
