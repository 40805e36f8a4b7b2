import sys

import restride as rs
from restride.host.kernels.table import current_level

PEERS = {"numpy": "NumPy", "torch": "PyTorch", "jax": "JAX", "cv2": "OpenCV"}


def pytest_benchmark_update_machine_info(machine_info):
    """What report.py needs to say how the figures were made."""
    loaded = {name: sys.modules[module] for module, name in PEERS.items() if module in sys.modules}
    machine_info["restride"] = {
        "level": current_level(),
        "threads": rs.get_num_threads(),
        "versions": {name: module.__version__ for name, module in loaded.items()},
    }
