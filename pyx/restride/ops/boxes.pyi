from collections.abc import Sequence
from typing import SupportsIndex

from restride.runtime.contexts import DeviceContext

def strided_memcpy(
    context: DeviceContext,
    src: object,
    src_stride: Sequence[SupportsIndex],
    dst_dim: Sequence[SupportsIndex],
    dst_stride: Sequence[SupportsIndex],
    dst: object,
    *,
    src_offset: SupportsIndex = 0,
    dst_offset: SupportsIndex = 0,
) -> None: ...
