from typing_extensions import disjoint_base

from restride.runtime.target import TargetWrapper

@disjoint_base
class CudaTarget(TargetWrapper):
    def device_of(self, address: int) -> int: ...

def create_target(name: str) -> TargetWrapper: ...
