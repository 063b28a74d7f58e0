"""The functions of Python's C API that kernels call. An object is its `id`."""

from preproc.tokenizers.engine.compiling import inline
from preproc.tokenizers.engine.machine import c_function, span_at
from preproc.tokenizers.engine.memory import Words

list_size = c_function("PyList_Size", "lp")
list_item = c_function("PyList_GetItem", "ppl")
set_list_item = c_function("PyList_SetItem", "iplp")
new_list = c_function("PyList_New", "pl")
str_to_utf8 = c_function("PyUnicode_AsUTF8String", "pp")
utf8_to_str = c_function("PyUnicode_DecodeUTF8", "pplp")
bytes_start = c_function("PyBytes_AsString", "pp")
bytes_size = c_function("PyBytes_Size", "lp")
type_flags = c_function("PyType_GetFlags", "lp")
release = c_function("Py_DecRef", "vp")
clear_error = c_function("PyErr_Clear", "v")

IS_BYTES, IS_STR = 1 << 27, 1 << 28


@inline
def type_of(value: int) -> int:
    """`Py_TYPE`, a macro of the stable ABI."""
    return span_at(Words, value, 2)[1]
