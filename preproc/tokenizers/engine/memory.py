"""`Span` and `Struct`: how kernels see memory.

A NumPy array inside a kernel is seven words and a reference count, and each one passed in from Python costs
more than tokenizing a word. A span is an address and a length, and a struct is one address. Every element
reads as int64, so signed and unsigned values never mix. `NUMBA_BOUNDSCHECK=1` checks each access to a span.
"""

import inspect
import operator
from typing import Any, ClassVar

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils, config
from numba.core.typing.templates import AttributeTemplate

CHECKS_BOUNDS = bool(vars(config)["BOUNDSCHECK"])
I64 = ir.IntType(64)
POINTER = ir.IntType(8).as_pointer()
_PAIR = ir.LiteralStructType([I64, I64])


class SpanType(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"Span{8 * width}")


class StructType(types.Type):
    def __init__(self, name: str, fields: dict[str, tuple[int, types.Type]]) -> None:
        self.fields = fields
        super().__init__(name)


class _Declared(type):
    """Makes a class usable as a value in kernels, as in `at(Stage, address)`."""

    numba_type: Any


class Span(metaclass=_Declared):
    """A run of integers. From Python, pass any C-contiguous array of the right dtype."""

    dtype: ClassVar[Any]

    def __getitem__(self, index: int) -> int:
        raise NotImplementedError("Spans exist only inside kernels.")

    def __setitem__(self, index: int, value: int) -> None:
        raise NotImplementedError("Spans exist only inside kernels.")

    def __len__(self) -> int:
        raise NotImplementedError("Spans exist only inside kernels.")


class Bytes(Span):
    dtype, numba_type = np.uint8, SpanType(1)


class Ints(Span):
    dtype, numba_type = np.int32, SpanType(4)


class Words(Span):
    dtype, numba_type = np.int64, SpanType(8)


def numba_type(annotation: Any) -> types.Type:
    """The Numba type for `int`, or for a span or struct class."""
    return types.int64 if annotation is int else annotation.numba_type


class Struct(metaclass=_Declared):
    """Named integers, spans and other structs, declared by annotations. From Python, pass its `address`.

    It keeps what its fields point to alive. A subclass's fields follow those of its base.
    """

    _classes: ClassVar[dict[str, Any]] = {}

    def __init_subclass__(cls) -> None:
        cls._classes = cls._classes | inspect.get_annotations(cls)
        fields, size = {}, 0
        for name, annotation in cls._classes.items():
            fields[name] = (size, numba_type(annotation))
            size += 2 if issubclass(annotation, Span) else 1
        cls.numba_type = StructType(cls.__name__, fields)

    def __init__(self, **fields: Any) -> None:
        # The spare words keep structs that different threads write to out of one cache line.
        words = np.zeros(2 * len(self._classes) + 8, np.int64)
        self._words, self._kept, self.address = words, dict[str, Any](), words.ctypes.data
        self.write(**fields)

    def write(self, **fields: Any) -> None:
        """Sets fields. What one pointed to is let go only after it has changed."""
        words = self._words
        for name, value in fields.items():
            annotation, (index, _) = self._classes[name], type(self).numba_type.fields[name]
            if issubclass(annotation, Span):
                value = np.require(value, annotation.dtype, ["C", "A"])
                words[index : index + 2], self._kept[name] = (value.ctypes.data, value.size), value
            elif issubclass(annotation, Struct):
                words[index], self._kept[name] = value.address, value
            else:
                words[index] = value

    def read(self, name: str) -> int:
        """The present value of an integer field."""
        return int(self._words[type(self).numba_type.fields[name][0]])


@extending.typeof_impl.register(_Declared)
def _typeof_class(value: _Declared, context: Any) -> types.Type:
    return types.TypeRef(value.numba_type)


@extending.register_model(SpanType)
class _SpanModel(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, kind: SpanType) -> None:
        super().__init__(manager, kind, _PAIR)


@extending.register_model(StructType)
class StructModel(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, kind: StructType) -> None:
        super().__init__(manager, kind, I64)


def make_span(builder: Any, address: Any, size: Any) -> Any:
    return builder.insert_value(builder.insert_value(_PAIR(ir.Undefined), address, 0), size, 1)


def element(context: Any, builder: Any, kind: SpanType, span: Any, index: Any, loaded: ir.Type) -> Any:
    """A pointer to a value of type `loaded` that starts at `span[index]`."""
    if CHECKS_BOUNDS:
        bits = loaded.count * loaded.element.width if isinstance(loaded, ir.VectorType) else loaded.width
        end = builder.add(index, I64(bits // (8 * kind.width)))
        outside = builder.icmp_signed(">", end, builder.extract_value(span, 1))
        with cgutils.if_unlikely(builder, builder.or_(outside, builder.icmp_signed("<", index, I64(0)))):
            context.call_conv.return_user_exc(builder, IndexError, ("a kernel left its span",))
    first = builder.inttoptr(builder.extract_value(span, 0), ir.IntType(8 * kind.width).as_pointer())
    return builder.bitcast(builder.gep(first, [index]), loaded.as_pointer())


def widened(builder: Any, value: Any) -> Any:
    """As int64. Bytes and pairs of bytes have no sign."""
    return (builder.zext if value.type.width < 32 else builder.sext)(value, I64)


@extending.type_callable(operator.getitem)
def _type_getitem(context: Any) -> Any:
    return lambda span, index: types.int64 if isinstance(span, SpanType) else None


@extending.lower_builtin(operator.getitem, SpanType, types.Integer)
def _getitem(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    kind, (span, index) = signature.args[0], args
    return widened(
        builder, builder.load(element(context, builder, kind, span, index, ir.IntType(8 * kind.width)))
    )


@extending.type_callable(operator.setitem)
def _type_setitem(context: Any) -> Any:
    return lambda span, index, value: (
        types.none(span, types.int64, types.int64) if isinstance(span, SpanType) else None
    )


@extending.lower_builtin(operator.setitem, SpanType, types.Integer, types.Integer)
def _setitem(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    kind, (span, index, value) = signature.args[0], args
    stored = ir.IntType(8 * kind.width)
    builder.store(builder.trunc(value, stored), element(context, builder, kind, span, index, stored))
    return context.get_dummy_value()


@extending.type_callable(len)
def _type_len(context: Any) -> Any:
    return lambda span: types.int64 if isinstance(span, SpanType) else None


@extending.lower_builtin(len, SpanType)
def _len(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.extract_value(args[0], 1)


@extending.infer_getattr
class _Fields(AttributeTemplate):
    key = StructType

    def generic_resolve(self, kind: StructType, name: str) -> Any:  # type: ignore[override]
        return kind.fields[name][1] if name in kind.fields else None


def _field(context: Any, builder: Any, kind: StructType, address: Any, name: str) -> Any:
    index, field = kind.fields[name]
    word = builder.gep(builder.inttoptr(address, I64.as_pointer()), [I64(index)])
    return builder.bitcast(word, context.get_value_type(field).as_pointer())


@extending.lower_getattr_generic(StructType)
def _getattr(context: Any, builder: Any, kind: StructType, address: Any, name: str) -> Any:
    return builder.load(_field(context, builder, kind, address, name))


@extending.lower_setattr_generic(StructType)
def _setattr(context: Any, builder: Any, signature: Any, args: Any, name: str) -> None:
    kind, given = signature.args
    value = context.cast(builder, args[1], given, kind.fields[name][1])
    builder.store(value, _field(context, builder, kind, args[0], name))


@extending.unbox(StructType)
def _unbox_struct(kind: StructType, address: Any, c: Any) -> Any:
    return c.unbox(types.int64, address)


@extending.unbox(SpanType)
def _unbox_span(kind: SpanType, array: Any, c: Any) -> Any:
    """Asks for a simple buffer, which fails unless it is contiguous.

    The caller's reference keeps it alive.
    """
    builder, int32 = c.builder, ir.IntType(32)
    view = cgutils.alloca_once(builder, I64, size=10, zfill=True)  # a Py_buffer: address, owner, length, ...
    get = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(int32, [array.type, view.type, int32]), "PyObject_GetBuffer"
    )
    release = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(ir.VoidType(), [view.type]), "PyBuffer_Release"
    )
    failed = cgutils.is_not_null(builder, builder.call(get, [array, view, int32(0)]))
    size = builder.udiv(builder.load(builder.gep(view, [I64(2)])), I64(kind.width))
    span = make_span(builder, builder.load(view), size)
    builder.call(release, [view])
    return extending.NativeValue(span, is_error=failed)
