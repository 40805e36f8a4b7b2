"""A scan as NIfTI stores it (Fortran order, big-endian int16) to calibrated C-order float32."""

import tempfile

import numpy as np

import restride as rs

SHAPE, HEADER_BYTES = (256, 256, 120), 352
SLOPE, INTERCEPT = 0.5, -1024

with tempfile.TemporaryFile() as file:
    voxels = np.random.default_rng(0).integers(4096, size=SHAPE, dtype=np.int16)
    file.write(bytes(HEADER_BYTES) + voxels.astype(">i2").tobytes("F"))
    file.flush()

    scan = np.memmap(file, ">i2", "r", HEADER_BYTES, SHAPE, order="F")
    volume = rs.to(scan, dtype="float32", scale=SLOPE, shift=INTERCEPT)

    assert volume.flags.c_contiguous and np.array_equal(volume, voxels * SLOPE + INTERCEPT)
    print(rs.explain(volume, scan))
