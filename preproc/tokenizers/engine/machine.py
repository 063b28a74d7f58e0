"""What kernels need from the processor and from C, and plain Numba does not offer.

Each is a few lines of portable LLVM IR. The functions here can be called only from kernels.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global

from preproc.tokenizers.engine.memory import CHECKS_BOUNDS, I64, POINTER, element, make_span, widened

BLOCK = 32
"""The bytes in a block, which is one vector register or two."""

_INT = types.int64
_I32 = ir.IntType(32)
_VECTOR = ir.VectorType(I64, BLOCK // 8)


class _BlockType(types.Type):
    pass


_BLOCK = _BlockType("Block")


@extending.register_model(_BlockType)
class _BlockModel(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _BlockType) -> None:
        super().__init__(manager, kind, _VECTOR)


class _Emitter:
    """LLVM's builder, along with the Numba types of the arguments."""

    def __init__(self, context: Any, builder: Any, signature: Any) -> None:
        self.context, self.builder, self.kinds = context, builder, signature.args

    def pointer(self, span: Any, index: Any, loaded: Any = None) -> Any:
        """A pointer into the span that is the first argument."""
        loaded = loaded or ir.IntType(8 * self.kinds[0].width)
        return element(self.context, self.builder, self.kinds[0], span, index, loaded)

    def call(self, name: str, result: Any, *args: Any) -> Any:
        kind = ir.FunctionType(result, [arg.type for arg in args])
        return self.builder.call(cgutils.get_or_insert_function(self.builder.module, kind, name), args)


def _instruction(result: Any) -> Callable[[Callable[..., Any]], Any]:
    """Makes `emit(emitter, *values)` callable from kernels.

    `result` is a type, or a function of the first's.
    """

    def decorate(emit: Callable[..., Any]) -> Any:
        class Typing(AbstractTemplate):
            key = emit

            def generic(self, args: Any, keywords: Any) -> Any:
                kinds = [_INT if isinstance(kind, types.Integer | types.Boolean) else kind for kind in args]
                return (result if isinstance(result, types.Type) else result(kinds[0]))(*kinds)

        def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            value = emit(_Emitter(context, builder, signature), *args)
            return context.get_dummy_value() if result is types.none else value

        infer_global(emit, types.Function(Typing))
        extending.lower_builtin(emit, types.VarArg(types.Any))(lower)
        return emit

    return decorate


@_instruction(lambda kind: kind.instance_type)
def at(e: _Emitter, struct_class: Any, address: Any) -> Any:
    """The struct at an address."""
    return address


@_instruction(lambda kind: kind.instance_type)
def span_at(e: _Emitter, span_class: Any, address: Any, size: Any) -> Any:
    """The span of `size` elements at an address."""
    return make_span(e.builder, address, size)


@_instruction(_INT)
def address_of(e: _Emitter, value: Any) -> Any:
    """Where a span or a struct starts."""
    return value if value.type == I64 else e.builder.extract_value(value, 0)


@_instruction(lambda kind: kind)
def part(e: _Emitter, span: Any, start: Any, end: Any) -> Any:
    """`span[start:end]`."""
    b = e.builder
    if CHECKS_BOUNDS:
        with b.if_then(b.icmp_signed(">", end, start)):
            e.pointer(span, start), e.pointer(span, b.sub(end, I64(1)))
    return make_span(
        b, b.add(b.extract_value(span, 0), b.mul(start, I64(e.kinds[0].width))), b.sub(end, start)
    )


@_instruction(types.none)
def copy(e: _Emitter, target: Any, index: Any, source: Any) -> None:
    """Writes all of `source` into `target`, from `index` on."""
    b, width = e.builder, I64(e.kinds[0].width)
    size = b.extract_value(source, 1)
    part(e, target, index, b.add(index, size))
    to = b.inttoptr(b.add(b.extract_value(target, 0), b.mul(index, width)), POINTER)
    cgutils.raw_memcpy(b, to, b.inttoptr(b.extract_value(source, 0), POINTER), b.mul(size, width), 1)


@_instruction(_INT)
def load_pair(e: _Emitter, span: Any, index: Any) -> Any:
    """Two bytes as one number, the first one lowest."""
    return widened(e.builder, e.builder.load(e.pointer(span, index, ir.IntType(16)), align=1))


@_instruction(types.none)
def store_word(e: _Emitter, span: Any, index: Any, value: Any) -> None:
    """Writes a number as eight bytes, the lowest first."""
    e.builder.store(value, e.pointer(span, index, I64), align=1)


@_instruction(_BLOCK)
def load_block(e: _Emitter, span: Any, index: Any) -> Any:
    return e.builder.load(e.pointer(span, index, _VECTOR), align=1)


@_instruction(types.none)
def store_block(e: _Emitter, span: Any, index: Any, block: Any) -> None:
    e.builder.store(block, e.pointer(span, index, _VECTOR), align=1)


@_instruction(_BLOCK)
def blend(e: _Emitter, block: Any, keep: Any, add: Any) -> Any:
    """`block & keep | add`."""
    return e.builder.or_(e.builder.and_(block, keep), add)


@_instruction(types.boolean)
def same_block(e: _Emitter, first: Any, second: Any) -> Any:
    lanes = ir.IntType(_VECTOR.count)
    different = e.builder.bitcast(e.builder.icmp_unsigned("!=", first, second), lanes)
    return e.builder.icmp_unsigned("==", different, lanes(0))


@_instruction(_INT)
def lane(e: _Emitter, block: Any, index: Any) -> Any:
    """One of a block's four words."""
    return e.builder.extract_element(block, index)


@_instruction(_INT)
def scrambled(e: _Emitter, value: Any, factor: Any) -> Any:
    """The top 32 bits of a 64-bit product.

    Plain `*` will not do: Numba tells LLVM that it never overflows.
    """
    return e.builder.lshr(e.builder.mul(value, factor), I64(32))


@_instruction(types.none)
def prefetch(e: _Emitter, span: Any, index: Any) -> None:
    address = e.builder.bitcast(e.pointer(span, index), POINTER)
    e.call("llvm.prefetch.p0", ir.VoidType(), address, _I32(0), _I32(3), _I32(1))


@_instruction(_INT)
def atomic_load(e: _Emitter, span: Any, index: Any) -> Any:
    return widened(e.builder, e.builder.load_atomic(e.pointer(span, index), "seq_cst", e.kinds[0].width))


@_instruction(types.none)
def publish(e: _Emitter, span: Any, index: Any, value: Any) -> None:
    """Stores a value so that a thread that sees it by `atomic_load` sees all earlier writes too."""
    width = e.kinds[0].width
    e.builder.store_atomic(
        e.builder.trunc(value, ir.IntType(8 * width)), e.pointer(span, index), "release", width
    )


@_instruction(_INT)
def atomic_add(e: _Emitter, words: Any, index: Any, amount: Any) -> Any:
    """Adds to a word, and returns what it held before."""
    return e.builder.atomic_rmw("add", e.pointer(words, index), amount, "seq_cst")


@_instruction(types.boolean)
def swap_if(e: _Emitter, span: Any, index: Any, expected: Any, value: Any) -> Any:
    """Stores `value` if `expected` is there, in one step, and tells whether it was."""
    b, stored = e.builder, ir.IntType(8 * e.kinds[0].width)
    swap = b.cmpxchg(e.pointer(span, index), b.trunc(expected, stored), b.trunc(value, stored), "seq_cst")
    return b.extract_value(swap, 1)


@_instruction(_INT)
def call_address(e: _Emitter, address: Any, *args: Any) -> Any:
    """Calls a separately compiled function that returns an integer."""
    kind = ir.FunctionType(I64, [arg.type for arg in args])
    return e.builder.call(e.builder.inttoptr(address, kind.as_pointer()), args)


def c_function(name: str, signature: str) -> Any:
    """A function of Python's C API, on integers.

    `signature` has a letter for the result, then one for each argument: p(ointer), l(ong), i(nt) or v(oid).
    """
    c_types = {"p": POINTER, "l": I64, "i": _I32, "v": ir.VoidType()}
    result, parameters = signature[0], signature[1:]

    def emit(e: _Emitter, *args: Any) -> Any:
        b = e.builder
        pairs = zip(parameters, args, strict=True)
        value = e.call(
            name, c_types[result], *((b.inttoptr if c == "p" else b.trunc)(x, c_types[c]) for c, x in pairs)
        )
        return None if result == "v" else b.ptrtoint(value, I64) if result == "p" else widened(b, value)

    return _instruction(types.none if result == "v" else _INT)(emit)
