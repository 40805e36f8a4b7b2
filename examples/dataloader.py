"""A `collate_fn` that pads images of different sizes into one normalized NCHW batch."""

import numpy as np
import torch
from torch.utils.data import DataLoader

import restride as rs

MEAN = np.array([0.485, 0.456, 0.406])
DEVIATION = np.array([0.229, 0.224, 0.225])


def collate(images: list[np.ndarray]) -> torch.Tensor:
    padded = rs.stack(images, fill=0)
    return rs.to(
        padded,
        dtype=torch.float32,
        layout="NHWC->NCHW",
        scale=1 / (255 * DEVIATION),
        shift=-MEAN / DEVIATION,
        like=torch.empty(0),
    )


rng = np.random.default_rng(0)
images = [rng.integers(256, size=(*rng.integers(180, 225, 2), 3), dtype="u1") for _ in range(64)]
collate(images)  # the parent may use restride's threads before the workers fork
loader = DataLoader(images, 16, num_workers=2, collate_fn=collate, multiprocessing_context="fork")
for number, batch in enumerate(loader):
    for tensor, image in zip(batch, images[16 * number :], strict=False):
        height, width, _ = image.shape
        seen = tensor[:, :height, :width].permute(1, 2, 0)
        assert np.allclose(seen.numpy(), (image / 255 - MEAN) / DEVIATION, atol=1e-5)
    print(f"batch {number}: {tuple(batch.shape)} {batch.dtype}")
