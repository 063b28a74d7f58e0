"""Reading tokenizer files as people save them, and naming what is wrong with the others."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

MAX_FILE_BYTES = 256 * 2**20

FilePath = str | os.PathLike[str]


class TokenizerFileError(ValueError):
    """A tokenizer's definition cannot be used. The message names where it came from."""


class Unsupported(Exception):
    """A part that is valid, but that preproc does not implement."""


@contextmanager
def blaming(source: object) -> Iterator[None]:
    """Reports whatever goes wrong in making sense of `source` as a fault of it."""
    try:
        yield
    except TokenizerFileError:
        raise
    except Unsupported as part:
        raise TokenizerFileError(
            f"{source} uses {part}, which preproc does not implement. Run its own library in a step instead: "
            'tf_preprocessing_function(written_in="python").'
        ) from None
    except ValueError as error:
        raise TokenizerFileError(f"Cannot load {source}: {error}.") from None
    except RecursionError:
        raise TokenizerFileError(f"Cannot load {source}: it is nested too deeply for a tokenizer.") from None
    except (LookupError, TypeError, AttributeError, OverflowError) as error:
        raise TokenizerFileError(
            f"Cannot load {source}: a field is missing or has the wrong type ({error!r}). Fetch it again."
        ) from error


def read_bytes(path: FilePath) -> bytes:
    """The content of a file that is not too large, and not a stand-in for the real one."""
    with Path(path).open("rb") as file, blaming(path):
        if os.fstat(file.fileno()).st_size > MAX_FILE_BYTES:
            raise ValueError(f"it is over the limit of {MAX_FILE_BYTES >> 20} MiB. Is it the model's weights")
        data = file.read()
        head = data[:256].lstrip(b"\xef\xbb\xbf \t\r\n").lower()
        if head.startswith(b"version https://git-lfs"):
            raise ValueError("it is a Git LFS pointer, not the file itself. Run `git lfs pull`")
        if head.startswith((b"<!doctype html", b"<html")):
            raise ValueError("it is an HTML page, not the file itself. Download the raw file")
        if not head:
            raise ValueError("it is empty. Fetch it again")
        return data


def read_lines(path: FilePath) -> list[str]:
    """The lines, without blank last ones.

    Tokens may hold U+2028 and the like, so `splitlines` will not do.
    """
    with blaming(path):
        try:
            text = read_bytes(path).decode("utf-8-sig")
        except UnicodeDecodeError as error:
            raise ValueError(f"byte {error.start} is not UTF-8. Save the file as UTF-8") from None
        lines = text.rstrip(" \t\r\n").split("\n" if "\n" in text else "\r")
        return [line.rstrip(" \t\r") for line in lines]


def read_json(path: FilePath) -> Any:
    """The value in a JSON file."""
    with blaming(path):
        try:
            return json.loads(read_bytes(path))
        except (json.JSONDecodeError, UnicodeDecodeError) as error:
            raise ValueError(f"it is cut off or is not JSON ({error}). Fetch it again") from None
