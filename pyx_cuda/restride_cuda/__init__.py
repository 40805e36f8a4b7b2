"""restride's CUDA target. The runtime loads it the first time "cuda" or "pinned" is named."""

from restride_cuda.target import create_target

__all__ = ["create_target"]
