"""Products of matrices with few rows and long columns, written as explicit vector operations.

At these shapes BLAS spends most of its time packing, and numba's own vectoriser keeps no sums in
registers. LLVM maps the vectors onto whatever the CPU has. All arrays are contiguous float32, with
a multiple of `COLUMNS` columns.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from ecgflow.kernels import njit

COLUMNS = 32
_WIDE = ir.VectorType(ir.FloatType(), COLUMNS)
_FUSED = ("contract", "reassoc")
_operation: Any = intrinsic  # Its stubs do not know that callers omit the first argument.


class _Lanes(types.Type):
    """`COLUMNS` floats in registers."""


_LANES = _Lanes("lanes")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _WIDE))


def _pointer(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind = signature.args[0]
    array = context.make_array(kind)(context, builder, values[0])
    first = cgutils.get_item_pointer(context, builder, kind, array, values[1:3])
    return builder.bitcast(first, _WIDE.as_pointer())


@_operation
def _load(typing: Any, array: Any, row: Any, column: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_pointer(context, builder, signature, values), align=4, typ=_WIDE)

    return _LANES(array, types.intp, types.intp), emit


@_operation
def _store(typing: Any, array: Any, row: Any, column: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[3], _pointer(context, builder, signature, values), align=4)

    return types.void(array, types.intp, types.intp, lanes), emit


@_operation
def _spread(typing: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        one = builder.insert_element(_WIDE(None), values[0], ir.IntType(32)(0))
        return builder.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), COLUMNS)(None))

    return _LANES(types.float32), emit


@_operation
def _plus_product(typing: Any, total: Any, left: Any, right: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.fadd(values[0], builder.fmul(*values[1:], flags=_FUSED), flags=_FUSED)

    return _LANES(total, left, right), emit


@_operation
def _sum(typing: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        real, name = ir.FloatType(), f"llvm.vector.reduce.fadd.v{COLUMNS}f32"
        add = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(real, [real, _WIDE]), name
        )
        return builder.call(add, [real(0), values[0]], fastmath=_FUSED)

    return types.float32(lanes), emit


@njit(cache=True)
def add_product(out: np.ndarray, left: np.ndarray, right: np.ndarray) -> None:
    """`out += left @ right`, where `left` has a multiple of four rows."""
    for at in range(0, out.shape[1], COLUMNS):
        for i in range(0, len(left), 4):
            a, b = _load(out, i, at), _load(out, i + 1, at)
            c, d = _load(out, i + 2, at), _load(out, i + 3, at)
            for k in range(len(right)):
                shared = _load(right, k, at)
                a = _plus_product(a, _spread(left[i, k]), shared)
                b = _plus_product(b, _spread(left[i + 1, k]), shared)
                c = _plus_product(c, _spread(left[i + 2, k]), shared)
                d = _plus_product(d, _spread(left[i + 3, k]), shared)
            _store(out, i, at, a)
            _store(out, i + 1, at, b)
            _store(out, i + 2, at, c)
            _store(out, i + 3, at, d)


@njit(cache=True)
def add_row_products(out: np.ndarray, left: np.ndarray, right: np.ndarray) -> None:
    """`out += left @ right.T`, where `left` has a multiple of four rows."""
    for i in range(0, len(left), 4):
        for k in range(len(right)):
            a = b = c = d = _spread(0.0)
            for at in range(0, left.shape[1], COLUMNS):
                shared = _load(right, k, at)
                a = _plus_product(a, _load(left, i, at), shared)
                b = _plus_product(b, _load(left, i + 1, at), shared)
                c = _plus_product(c, _load(left, i + 2, at), shared)
                d = _plus_product(d, _load(left, i + 3, at), shared)
            out[i, k] += _sum(a)
            out[i + 1, k] += _sum(b)
            out[i + 2, k] += _sum(c)
            out[i + 3, k] += _sum(d)
