"""Running the Python code blocks of a Markdown page."""

import doctest
import re
import sys
import textwrap
import types
from pathlib import Path

import pytest

import preproc

ROOT = Path(__file__).parents[1]
_BLOCK = re.compile(r"^( *)```(?:python|pycon)\n(.*?)^\1```", re.MULTILINE | re.DOTALL)
DOCTEST_OPTIONS = doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS


def blocks(page):
    """Each block's code, and the number of lines before it."""
    text = page.read_text("utf-8")
    return [
        (textwrap.dedent(found[2]), text.count("\n", 0, found.start(2))) for found in _BLOCK.finditer(text)
    ]


def run_page(page, folder):
    """Runs the blocks in order, as the cells of one notebook. A block with `>>>` must print what it shows.

    They run in the empty `folder`, so they may write files, and see `tokenizers/` as from the project's root.
    """
    (folder / "tokenizers").symlink_to(ROOT / "tokenizers", target_is_directory=True)
    main = types.ModuleType("__main__")
    preproc.set_backend(None)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setitem(sys.modules, "__main__", main)
        for code, line in blocks(page):
            if code.startswith(">>>"):
                test = doctest.DocTestParser().get_doctest(code, {}, page.name, str(page), line)
                test.globs = vars(main)
                assert (
                    not doctest.DocTestRunner(optionflags=DOCTEST_OPTIONS).run(test, clear_globs=False).failed
                )
            else:
                source = folder / f"{page.stem}_{line}.py"  # AutoGraph reads a function's source file.
                source.write_text("\n" * line + code, "utf-8")
                exec(compile(source.read_text("utf-8"), source, "exec"), vars(main))
