from typing import Any

from restride.runtime.target import TargetWrapper

class HostTarget(TargetWrapper):
    def malloc(self, size: int, device: int = 0) -> Any: ...
