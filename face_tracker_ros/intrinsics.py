"""Machine operations that numba does not generate by itself: vectors of eight floats, word loads and prefetches.

They are portable LLVM instructions, which become AVX on x86 and NEON on ARM. Only kernels can call them.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANE_COUNT = 8
INT32 = ir.IntType(32)
VECTOR = ir.VectorType(ir.FloatType(), LANE_COUNT)


class VectorType(types.Type):
    """LANE_COUNT float32 values in a register. `+` and `*` apply to each lane."""


VECTOR_TYPE = VectorType("float32x8")


@register_model(VectorType)
class VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector_type: VectorType) -> None:
        super().__init__(manager, vector_type, VECTOR)


def _register_operator(function: Any, instruction: str) -> None:
    @type_callable(function)
    def type_operator(context: Any) -> Any:
        return lambda left, right: VECTOR_TYPE if left == right == VECTOR_TYPE else None

    @lower_builtin(function, VectorType, VectorType)
    def generate_code(context: Any, builder: Any, call_types: Any, arguments: Any) -> Any:
        return getattr(builder, instruction)(*arguments, flags=["contract"])  # allows fused multiply-add


_register_operator(operator.add, "fadd")
_register_operator(operator.mul, "fmul")


def _shuffle_lanes(builder: Any, vector: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(INT32, LANE_COUNT), lanes))


def _get_vector_pointer(context: Any, builder: Any, call_types: Any, arguments: Any) -> Any:
    array = context.make_array(call_types.args[0])(context, builder, arguments[0])
    if context.enable_boundscheck:
        cgutils.do_boundscheck(
            context, builder, builder.add(arguments[1], arguments[1].type(LANE_COUNT - 1)), array.nitems
        )
    return builder.bitcast(builder.gep(array.data, [arguments[1]]), VECTOR.as_pointer())


def _get_byte_pointer(context: Any, builder: Any, call_types: Any, arguments: Any) -> Any:
    array = context.make_array(call_types.args[0])(context, builder, arguments[0])
    return builder.gep(array.data, [arguments[1]])


def _is_float32_buffer(array: Any) -> bool:
    return bool(array.dtype == types.float32 and array.layout == "C")


@intrinsic
def broadcast_value(typing_context: Any, value: Any) -> Any:
    """Return a vector with `value` in each lane."""

    def generate_code(context: Any, builder: Any, call_types: Any, arguments: Any) -> Any:
        vector = builder.insert_element(VECTOR(ir.Undefined), arguments[0], INT32(0))
        return _shuffle_lanes(builder, vector, [0] * LANE_COUNT)

    return VECTOR_TYPE(types.float32), generate_code


@intrinsic
def sum_lanes(typing_context: Any, vector: Any) -> Any:
    def generate_code(context: Any, builder: Any, call_types: Any, arguments: Any) -> Any:
        total = arguments[0]
        for distance in (4, 2, 1):
            total = builder.fadd(total, _shuffle_lanes(builder, total, [i ^ distance for i in range(LANE_COUNT)]))
        return builder.extract_element(total, INT32(0))

    return types.float32(VECTOR_TYPE), generate_code


@intrinsic
def load_vector(typing_context: Any, array: Any, index: Any) -> Any:
    """Return the values of a contiguous float32 array from the flat `index` on."""

    def generate_code(context: Any, builder: Any, call_types: Any, arguments: Any) -> Any:
        return builder.load(_get_vector_pointer(context, builder, call_types, arguments), align=4)

    return (VECTOR_TYPE(array, types.intp), generate_code) if _is_float32_buffer(array) else None


@intrinsic
def store_vector(typing_context: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write `vector` to a contiguous float32 array from the flat `index` on."""

    def generate_code(context: Any, builder: Any, call_types: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _get_vector_pointer(context, builder, call_types, arguments), align=4)
        return context.get_dummy_value()

    return (types.none(array, types.intp, VECTOR_TYPE), generate_code) if _is_float32_buffer(array) else None


@intrinsic
def load_byte(typing_context: Any, array: Any, offset: Any) -> Any:
    """Return the byte `offset` bytes after the first element of a uint8 array. The offset is not checked."""

    def generate_code(context: Any, builder: Any, call_types: Any, arguments: Any) -> Any:
        return builder.load(_get_byte_pointer(context, builder, call_types, arguments))

    return types.uint8(array, types.intp), generate_code


@intrinsic
def load_word(typing_context: Any, array: Any, offset: Any) -> Any:
    """Like load_byte, for four bytes at any alignment. The first is the least significant."""

    def generate_code(context: Any, builder: Any, call_types: Any, arguments: Any) -> Any:
        pointer = _get_byte_pointer(context, builder, call_types, arguments)
        return builder.load(builder.bitcast(pointer, INT32.as_pointer()), align=1)

    return types.int32(array, types.intp), generate_code


@intrinsic
def prefetch_byte(typing_context: Any, array: Any, offset: Any) -> Any:
    """Start to load the byte at `offset` of a uint8 array into the cache. Any offset is safe."""

    def generate_code(context: Any, builder: Any, call_types: Any, arguments: Any) -> Any:
        pointer = _get_byte_pointer(context, builder, call_types, arguments)
        function_type = ir.FunctionType(ir.VoidType(), [pointer.type, INT32, INT32, INT32])
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0i8")
        builder.call(function, [pointer, INT32(0), INT32(3), INT32(1)])  # for reading, into every data cache
        return context.get_dummy_value()

    return types.none(array, types.intp), generate_code
