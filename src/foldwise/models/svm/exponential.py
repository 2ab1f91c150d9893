"""An exponential in single precision. Without AVX-512, NumPy's is twice as slow."""

import math

import numpy as np
from numba import float32, int32, uint64

from foldwise.arrays import Array
from foldwise.compiling import kernel

# Under this exponent, products become denormal floats, which are slow.
LEAST_EXPONENT = -40.0
_BITS = 1 / math.log(2)


@kernel("the SVM solver")
def exponentiate(values: Array, gamma: float) -> None:
    """Replace each value by exp(gamma * value), to the last bit or two."""
    factor = float32(gamma * _BITS)
    for i in range(uint64(len(values))):
        # Rounding can leave a squared distance a little under 0.
        power = min(max(values[i] * factor, float32(LEAST_EXPONENT * _BITS)), float32(0))
        whole = np.rint(power)
        x = power - whole
        # Chebyshev's interpolant of (2^x - 1) / x between -1/2 and 1/2.
        tail = float32(0.00961808256) + x * (float32(0.00133908634) + x * float32(0.000154531629))
        slope = float32(0.693147188) + x * (
            float32(0.240226508) + x * (float32(0.0555035711) + x * tail)
        )
        values[i] = (float32(1) + x * slope) * np.int32(int32(whole) + 127 << 23).view(np.float32)
