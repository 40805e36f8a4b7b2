from typing import Any

import numpy as np

def as_dtype(spelling: Any) -> np.dtype[Any]: ...
