"""Matrix products: in tiles, or by BLAS, which is SciPy's library for linear algebra.

For a small product, BLAS spends as long on preparing as on multiplying. So a small one is computed
here, in tiles: blocks of the result that stay in the processor's registers until they are complete.
"""

from typing import Any

import numpy as np
import torch
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from mvp.core.jit import Array, compiled

WIDE_VECTORS = torch.backends.cpu.get_cpu_capability() == "AVX512"
ROWS, COLUMNS = (8, 32) if WIDE_VECTORS else (4, 16)  # the largest tile that fits the registers
WIDTHS = COLUMNS, COLUMNS // 2, 4, 1


def smallest_for_blas(threads: int) -> int:
    """The multiplications from which a product goes to BLAS.

    Tiles use one thread. But BLAS leaves AVX-512 unused on some chips, and tiles are then twice as
    fast as one of its threads.
    """
    return 2**62 if WIDE_VECTORS and threads <= 2 else 2**22


@compiled
def multiply(a: Array, b: Array, out: Array, large: int) -> None:
    """out = a b."""
    if a.size * b.shape[1] >= large:
        np.dot(a, b, out)
    else:
        multiply_in_tiles(a, b, out)


@compiled
def multiply_transposed(a: Array, b: Array, out: Array, large: int, spare: Array) -> None:
    """out = a bᵀ. `spare` has room for a copy of b."""
    if a.size * len(b) >= large:
        np.dot(a, b.T, out)
    else:
        transposed = spare[: b.size].reshape(b.shape[1], len(b))
        transpose(b, transposed)
        multiply_in_tiles(a, transposed, out)


@compiled
def transpose(source: Array, out: Array) -> None:
    """out = sourceᵀ, in strips that fit the cache."""
    rows, columns = source.shape
    for start in range(0, rows - 7, 8):
        for column in range(columns):
            for row in range(8):
                out[column, np.uint64(start + row)] = source[np.uint64(start + row), column]
    for row in range(rows - rows % 8, rows):
        for column in range(columns):
            out[column, row] = source[row, column]


@compiled
def multiply_in_tiles(a: Array, b: Array, out: Array) -> None:
    """out = a b, where `a` may be any view. The last tile of a row may overlap the one before."""
    columns = b.shape[1]
    for width in WIDTHS:
        if width <= columns:
            break
    for start in range(0, columns, width):
        column = min(start, columns - width)
        for row in range(0, len(a), ROWS):
            if width == COLUMNS:
                _whole_tile(a, b, out, row, column)
            elif width == COLUMNS // 2:
                _half_tile(a, b, out, row, column)
            elif width == 4:
                _narrow_tile(a, b, out, row, column)
            else:
                _single_column(a, b, out, row, column)


def _tile(width: int) -> Any:
    """Makes fn(a, b, out, row, column), which computes ROWS × `width` numbers from that place on.

    It is written in the compiler's own language, LLVM IR, because Numba has no type for a vector
    in a register. In NumPy's notation it is:

        for k in range(len(b)):
            for i in range(ROWS):
                sums[i] += a[row + i, k] * b[k, column : column + width]
        out[row : row + ROWS, column : column + width] = sums
    """
    vector = ir.VectorType(ir.FloatType(), width)
    first_lane = ir.Constant(ir.VectorType(ir.IntType(32), width), None)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        kinds, (row, column) = signature.args, arguments[3:]
        a, b, out = (context.make_array(kinds[n])(context, builder, arguments[n]) for n in range(3))
        height, depth = cgutils.unpack_tuple(builder, a.shape)

        def vector_at(array: Any, kind: Any, i: Any) -> Any:
            address = cgutils.get_item_pointer(context, builder, kind, array, [i, column])
            return builder.bitcast(address, vector.as_pointer())

        def repeated(i: Any, k: Any) -> Any:
            number = builder.load(cgutils.get_item_pointer(context, builder, kinds[0], a, [i, k]))
            lanes = builder.insert_element(vector(None), number, ir.IntType(32)(0))
            return builder.shuffle_vector(lanes, lanes, first_lane)

        # A tile that passes the bottom of the result computes the last row more than once.
        last = builder.sub(height, height.type(1))
        rows = [builder.add(row, row.type(i)) for i in range(ROWS)]
        rows = [builder.select(builder.icmp_signed("<", i, last), i, last) for i in rows]
        sums = [cgutils.alloca_once_value(builder, vector(None)) for _ in rows]
        with cgutils.for_range(builder, depth) as k:
            factors = builder.load(vector_at(b, kinds[1], k.index), align=4)
            for i, total in zip(rows, sums, strict=True):
                term = builder.fmul(repeated(i, k.index), factors, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)
        for i, total in zip(rows, sums, strict=True):
            builder.store(builder.load(total), vector_at(out, kinds[2], i), align=4)

    @intrinsic
    def tile(_: Any, a: Any, b: Any, out: Any, row: Any, column: Any) -> Any:
        fits = b.layout == out.layout == "C" and a.dtype == b.dtype == out.dtype == types.float32
        return (types.void(a, b, out, types.intp, types.intp), generate) if fits else None

    return tile


_whole_tile, _half_tile, _narrow_tile, _single_column = map(_tile, WIDTHS)
