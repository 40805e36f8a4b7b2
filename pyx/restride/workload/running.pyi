from typing import Any

from typing_extensions import disjoint_base

from restride.runtime.devices import Device
from restride.workload.steps import Recording

@disjoint_base
class Executable:
    def __init__(self, recording: Recording, needs: dict[Device, int]) -> None: ...
    @property
    def _recording(self) -> Recording: ...
    @property
    def _needs(self) -> dict[Device, int]: ...
    def __call__(self, *arguments: Any, stream: Any = None, scratch: Any = None) -> Any: ...
