"""uint8 frames to a normalized float16 batch on the GPU, on a side stream.

Only the uint8 bytes cross the link. One kernel then turns BGR to RGB and NHWC to NCHW, normalizes
and casts.
"""

import numpy as np

import restride as rs

MEAN = np.array([0.485, 0.456, 0.406], np.float32)
STD = np.array([0.229, 0.224, 0.225], np.float32)
scale, shift = 1 / (255 * STD), -MEAN / STD

# A decoder would write straight into this pinned buffer.
frames = rs.empty((4, 224, 224, 3), "uint8", device="pinned")
frames[...] = np.random.default_rng(0).integers(256, size=frames.shape)
rgb = frames[..., ::-1]

upload, compute = rs.Stream("cuda"), rs.Stream("cuda")
batch = rs.to(
    rgb, "cuda", dtype="float16", layout="NHWC->NCHW", scale=scale, shift=shift, stream=upload
)
# The call has only queued the work. A model on `compute` would take torch.from_dlpack(batch).
compute.wait(upload)
found = rs.to(batch, "cpu", like=frames, stream=compute)

expected = (rgb * scale + shift).astype(np.float16).transpose(0, 3, 1, 2)
assert np.array_equal(found, expected)
print(batch, "matches NumPy bit for bit")
