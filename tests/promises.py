"""Which optional packages this test environment promises to have.

tox lists their module names in `PREPROC_TEST_PROMISES`. Without that variable, every package is promised.
"""

import ast
import os
import sys

_ALWAYS = {*sys.stdlib_module_names, "preproc", "numpy", "numba", "huggingface_hub", "tests", "examples"}


def promised(*modules):
    listed = os.environ.get("PREPROC_TEST_PROMISES")
    return listed is None or {module.partition(".")[0] for module in modules} <= {*_ALWAYS, *listed.split()}


def promised_backends():
    return [name for name in ("numpy", "tensorflow", "jax", "torch") if promised(name)]


def optional_imports(source):
    """The optional packages that a piece of code imports."""
    modules = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            modules |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            modules.add(node.module)
    return sorted({module.partition(".")[0] for module in modules} - _ALWAYS)
