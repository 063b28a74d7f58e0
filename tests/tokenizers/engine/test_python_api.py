"""The three layouts that kernels read in place of C's macros."""

import ctypes

import numpy as np


def words_of(value):
    return (ctypes.c_ssize_t * 4).from_address(id(value))


def test_the_type_of_an_object():
    assert words_of("text")[1] == id(str)


def test_the_items_of_a_list():
    items = ["a", None, 3]
    size, start = words_of(items)[2:]
    assert list((ctypes.c_ssize_t * size).from_address(start)) == list(map(id, items))


def test_the_data_of_an_array():
    array = np.empty(3, np.int32)
    assert words_of(array)[2] == array.ctypes.data
