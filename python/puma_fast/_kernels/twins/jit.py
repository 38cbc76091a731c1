"""How the twins are compiled, and the machine instructions that Numba has no name for."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])

# Unsigned 64-bit. Mixed with a plain int it turns signed or float, so constants are wrapped.
# As an index it also spares the check for a negative one.
u64: Any = numba.uint64

# Wrappers that nothing calls took a sixth of the time to compile.
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}


def jit(function: Function, **options: Any) -> Function:
    """Compile on first call, cached on disk where there is a place to write."""
    options = {"nogil": True, **_OPTIONS, **options}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:
        return cast(Function, numba.njit(**options)(function))


def inlined(function: Function) -> Function:
    """A helper that is compiled into its callers. Python must never call it: it has no wrapper."""
    options = {"forceinline": True, "no_cpython_wrapper": True, **_OPTIONS}
    return cast(Function, numba.njit(**options)(function))


def _multiply_high(_: Any, a: Any, b: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        wide = ir.IntType(128)
        product = builder.mul(*(builder.zext(argument, wide) for argument in arguments))
        return builder.trunc(builder.lshr(product, wide(64)), ir.IntType(64))

    return u64(u64, u64), generate


def _count_ones(_: Any, word: Any) -> Any:
    return u64(u64), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


def _prefetch(_: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address, word = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address, word, word, word])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address], kind)
        place = builder.bitcast(builder.gep(data, [arguments[1]]), address)
        # For reading, into every level of the cache, as data.
        builder.call(function, [place, word(0), word(3), word(1)])
        return context.get_dummy_value()

    return numba.void(array, u64), generate


prefetch: Any = intrinsic(_prefetch)
multiply_high: Any = intrinsic(_multiply_high)
count_ones: Any = intrinsic(_count_ones)
