"""Names for the array types. Shapes and units are in the docstrings that use them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Complexes = NDArray[np.complexfloating[Any, Any]]

Weights = dict[str, Floats]
"""A network's float32 tensors, by name."""

Pixels = NDArray[np.uint8]
"""(height, width)"""
