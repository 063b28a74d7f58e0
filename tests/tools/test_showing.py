"""`show`, in a terminal and as HTML."""

import re
import sys

import pytest

import preproc
from preproc.tools.showing import MAX_TOKENS

TOKENS = ["[UNK]", "hi", "##gh", "中"]


@pytest.fixture
def small():
    return preproc.WordPieceTokenizer(TOKENS)


def test_a_script_prints_tokens_over_their_ids(small, capsys):
    view = preproc.show(small, ["high 中 x", ""])
    assert view.rows == [[("hi", 1), ("##gh", 2), ("中", 3), ("[UNK]", 0)], []]
    assert capsys.readouterr().out == "hi ##gh 中 [UNK]\n1  2    3  0\n4 tokens\n\n0 tokens\n"


def test_a_prompt_displays_the_result_itself(small, capsys, monkeypatch):
    monkeypatch.setattr(sys, "ps1", ">>> ", raising=False)
    preproc.show(small, "hi")
    assert not capsys.readouterr().out


def test_colour_is_for_terminals_that_want_it(small, monkeypatch):
    view = preproc.show(small, "hi")
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert re.match(r"\x1b\[[\d;]+mhi\x1b\[0m", repr(view))
    monkeypatch.setenv("NO_COLOR", "1")
    assert "\x1b" not in repr(view)


def test_markup_and_escape_codes_stay_text():
    view = preproc.show(preproc.UnicodeCodepointTokenizer(), "<b>&\x1b[2J\u202e\n")
    assert repr(view).split()[:5] == ["<", "b", ">", "&", r"\x1b"]
    assert re.findall("<bdi>(.*?)</bdi>", view._repr_html_()) == [
        *["&lt;", "b", "&gt;", "&amp;"],
        *[r"\x1b", "[", "2", "J", r"\u202e", r"\n"],
    ]


def test_long_text_wraps_and_says_what_it_leaves_out(small, monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    *lines, caption = repr(preproc.show(small, "hi " * (MAX_TOKENS + 1))).splitlines()
    assert max(map(len, lines)) <= 40
    assert caption == "2,001 tokens, of which the first 2,000 are shown"


def test_swapped_arguments_are_refused(small):
    with pytest.raises(TypeError, match="`tokenizer` is of type str"):
        preproc.show("hi", small)


def test_padding_is_not_shown():
    assert preproc.show(preproc.ByteTokenizer(sequence_length=8), "a").rows == [[("a", 97)]]


def test_byte_level_tokens_show_as_their_text():
    vocabulary = {"a": 0, "Ġ": 1, "Ã": 2, "©": 3, "Ã©": 4, "¼": 5, "<|endoftext|>": 6}
    view = preproc.show(preproc.BytePairTokenizer(vocabulary, ["Ã ©"], add_eos=True), "a éü")
    assert repr(view).splitlines()[0].split() == ["a", "␣", "é", r"\xc3", r"\xbc", "<|endoftext|>"]
