from typing import Any

from typing_extensions import disjoint_base

from restride.runtime.target import TargetWrapper

@disjoint_base
class PinnedTarget(TargetWrapper):
    def malloc(self, size: int, device: int = 0) -> Any: ...
