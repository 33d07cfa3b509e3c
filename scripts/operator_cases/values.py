"""Seeded tensors of each element type, in each regime of values."""

from dataclasses import dataclass

import numpy as np

TYPES = [
    *("float16", "float32", "float64", "bool"),
    *("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
]

# The magnitudes of a regime. Huge values can be added but not squared, and tiny ones are still normal.
SCALES = {
    "float16": {"large": 200.0, "huge": 1e4, "tiny": 1e-3, "subnormal": 1e-6},
    "float32": {"large": 2e7, "huge": 1e30, "tiny": 1e-30, "subnormal": 1e-40},
    "float64": {"large": 2e12, "huge": 1e300, "tiny": 1e-300, "subnormal": 1e-312},
}

# Beside the obvious ones, these hold ties, and the last arguments whose exponentials are finite.
SPECIAL = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1.0, -1.0, 0.5, -2.5, 2.0, 3.0, 88.5, -90.0, 709.5]


def regimes(dtype: str) -> list[str]:
    if dtype == "bool":
        return ["ordinary", "empty"]
    if dtype in SCALES:
        return ["ordinary", *SCALES[dtype], "special", "empty"]
    return ["ordinary", "huge", "special", "empty"]


@dataclass
class Draw:
    """Makes the tensors of one case."""

    random: np.random.Generator
    dtype: str
    regime: str

    @property
    def n(self) -> int:
        """The size of the axis that the empty regime empties."""
        return 0 if self.regime == "empty" else 3

    @property
    def is_float(self) -> bool:
        return self.dtype in SCALES

    def __call__(self, *shape: int) -> np.ndarray:
        if self.dtype == "bool":
            return np.asarray(self.random.random(shape) < 0.5)
        if self.regime == "long":  # like terms, whose rounding errors all lean one way
            level = 0.7 if self.is_float else np.iinfo(self.dtype).max
            return np.full(shape, level, self.dtype)
        return np.asarray(self.floats(shape) if self.is_float else self.integers(shape), self.dtype)

    def floats(self, shape: tuple[int, ...]) -> np.ndarray:
        values = self.random.uniform(-3, 3, shape) * SCALES[self.dtype].get(self.regime, 1)
        return self.sprinkle(values, np.array(SPECIAL))

    def integers(self, shape: tuple[int, ...]) -> np.ndarray:
        limits = np.iinfo(self.dtype)
        if self.regime == "huge":
            return self.random.integers(limits.min, limits.max, shape, self.dtype, endpoint=True)
        values = self.random.integers(max(limits.min, -6), 7, shape, self.dtype)
        return self.sprinkle(values, np.array([limits.min, limits.min + 1, limits.max - 1, limits.max], self.dtype))

    def sprinkle(self, values: np.ndarray, special: np.ndarray) -> np.ndarray:
        """Put each special value in once, if that leaves room for ordinary ones."""
        values = np.array(values)
        if self.regime == "special":
            count = min(len(special), (values.size + 2) // 3)
            places = self.random.choice(values.size, count, replace=False)
            values.flat[places] = self.random.permutation(special)[:count]
        return values

    def pairs(self) -> list[np.ndarray]:
        """Two operands that broadcast. In the special regime, every special value meets every other."""
        if self.regime == "special" and self.is_float:
            return [np.array(SPECIAL, self.dtype)[:, None], np.array(SPECIAL, self.dtype)]
        return [self(self.n, 1, 14), self(2, 14)]

    def weights(self, *shape: int) -> np.ndarray:
        """Ordinary values, whatever the regime."""
        return Draw(self.random, self.dtype, "ordinary")(*shape)

    def positive(self, *shape: int) -> np.ndarray:
        return np.asarray(self.random.uniform(0.5, 2, shape), self.dtype)

    def like(self, dtype: str) -> "Draw":
        """The same regime in another type, if that has it."""
        return Draw(self.random, dtype, self.regime if self.regime in [*regimes(dtype), "long"] else "ordinary")
