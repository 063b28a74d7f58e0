"""The functions of Python's C API that kernels call. An object is its `id`."""

from typing import Any

from numba import extending

from preproc.tokenizers.engine.compiling import inline
from preproc.tokenizers.engine.machine import c_function, span_at
from preproc.tokenizers.engine.memory import I64, POINTER, Struct, StructModel, StructType, Words

set_list_item = c_function("PyList_SetItem", "iplp")
new_list = c_function("PyList_New", "pl")
new_int = c_function("PyLong_FromLongLong", "pl")
int_value = c_function("PyLong_AsLongLong", "lp")
str_length = c_function("PyUnicode_GetLength", "lp")
substring = c_function("PyUnicode_Substring", "ppll")
str_utf8 = c_function("PyUnicode_AsUTF8AndSize", "ppp")
str_codes = c_function("PyUnicode_AsUCS4", "pppli")
utf8_to_str = c_function("PyUnicode_DecodeUTF8", "pplp")
bytes_start = c_function("PyBytes_AsString", "pp")
bytes_size = c_function("PyBytes_Size", "lp")
type_flags = c_function("PyType_GetFlags", "lp")
call_with = c_function("PyObject_Vectorcall", "ppplp")
hold = c_function("Py_IncRef", "vp")
release = c_function("Py_DecRef", "vp")
clear_error = c_function("PyErr_Clear", "v")
pause_collector = c_function("PyGC_Disable", "i")
resume_collector = c_function("PyGC_Enable", "i")

IS_BYTES, IS_STR = 1 << 27, 1 << 28


class ObjectType(StructType):
    pass


class Object(Struct):
    """A Python object as a kernel's argument or result. A result is a new reference, or 0 after an error."""


Object.numba_type = ObjectType("Object", {})
extending.register_model(ObjectType)(StructModel)


@extending.unbox(ObjectType)
def _unbox_object(kind: ObjectType, value: Any, c: Any) -> Any:
    return extending.NativeValue(c.builder.ptrtoint(value, I64))


@extending.box(ObjectType)
def _box_object(kind: ObjectType, address: Any, c: Any) -> Any:
    return c.builder.inttoptr(address, POINTER)


# C has these three as macros, which are compiled into every extension and so cannot change. No function is as
# quick, or for an array exists at all. tests/tokenizers/engine/test_python_api.py checks them.


@inline
def type_of(value: int) -> int:
    """`Py_TYPE`."""
    return span_at(Words, value, 2)[1]


@inline
def items_of(value: int) -> Words:
    """`PySequence_Fast_ITEMS` of a list."""
    fields = span_at(Words, value, 4)
    return span_at(Words, fields[3], fields[2])


@inline
def data_of(array: int) -> int:
    """`PyArray_DATA`."""
    return span_at(Words, array, 3)[2]
