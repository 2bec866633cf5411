"""Floating-point storage types, and their quickest exact route to F32."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from initlint.checkpoints.stored import Array


class FloatType(NamedTuple):
    # How NumPy should view the bytes.
    raw: str
    # The gap between 1 and the next value.
    epsilon: float
    # Fills its second argument with F32 values; None where the bytes are usable as they are.
    widen: Callable[[Array, Array], None] | None = None

    @property
    def width(self) -> int:
        return int(self.raw[-1])

    def decode(self, raw: Array, spare: Array | None = None) -> Array:
        if self.widen is None:
            return raw
        values = np.empty(raw.size, np.float32) if spare is None else spare[: raw.size]
        self.widen(raw, values)
        return values


def _widen_bf16(raw: Array, values: Array) -> None:
    bits = values.view(np.uint32)
    np.copyto(bits, raw)
    bits <<= 16


F16_INFINITY = 0x7C00
# F32's exponent bias is 112 more than F16's.
F16_REBIAS = np.float32(2.0**112)
# Clears the three copies of the sign that widening a signed integer leaves in the exponent.
F16_FIELDS = np.uint32(0x8FFFFFFF)


def _widen_f16(raw: Array, values: Array) -> None:
    """Several times faster than NumPy's cast, which serves only for NaN and infinity."""
    if raw.max() >= F16_INFINITY or raw.view("<u2").max() >= 0x8000 | F16_INFINITY:
        np.copyto(values, raw.view("<f2"))
        return
    np.copyto(values.view(np.int32), raw)
    bits = values.view(np.uint32)
    bits <<= 13
    bits &= F16_FIELDS
    values *= F16_REBIAS


@cache
def _fp8_table(name: str) -> Array:
    import ml_dtypes  # Takes half a second, so only FP8 files pay for it.

    codes: Array = np.arange(256, dtype=np.uint8).view(getattr(ml_dtypes, name))
    return codes.astype(np.float32)


def _widen_fp8(name: str, raw: Array, values: Array) -> None:
    _fp8_table(name).take(raw, out=values, mode="wrap")


# safetensors' name, the name in PyTorch and ml_dtypes, and epsilon.
FP8_TYPES = (
    ("F8_E4M3", "float8_e4m3fn", 2.0**-3),
    ("F8_E4M3FNUZ", "float8_e4m3fnuz", 2.0**-3),
    ("F8_E5M2", "float8_e5m2", 2.0**-2),
    ("F8_E5M2FNUZ", "float8_e5m2fnuz", 2.0**-2),
    ("F8_E8M0", "float8_e8m0fnu", 1.0),
)
FLOAT_TYPES = {
    "F64": FloatType("<f8", 2.0**-52),
    "F32": FloatType("<f4", 2.0**-23),
    "F16": FloatType("<i2", 2.0**-10, _widen_f16),
    "BF16": FloatType("<u2", 2.0**-7, _widen_bf16),
    **{label: FloatType("u1", gap, partial(_widen_fp8, name)) for label, name, gap in FP8_TYPES},
}
_LABELS = {
    "float64": "F64",
    "float32": "F32",
    "float16": "F16",
    "bfloat16": "BF16",
    # NumPy and HDF5 have no bfloat16, and hand it back as two opaque bytes.
    "void16": "BF16",
    **{name: label for label, name, _ in FP8_TYPES},
}


def label_of(dtype_name: str) -> str:
    """safetensors' spelling of a NumPy or PyTorch dtype name: `int64` is I64."""
    integer = dtype_name.replace("uint", "u").replace("int", "i")
    return _LABELS.get(dtype_name, integer.upper())
