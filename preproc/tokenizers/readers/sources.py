"""Finding a tokenizer's files, in a folder or on the Hugging Face Hub, and picking their reader."""

import inspect
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from preproc.tokenizers.readers.companions import Find, read_config, with_added_tokens
from preproc.tokenizers.readers.files import FilePath, blaming, read_bytes, read_json
from preproc.tokenizers.readers.plain import byte_pair_spec, word_piece_spec
from preproc.tokenizers.readers.sentencepiece_model import sentencepiece_spec
from preproc.tokenizers.readers.tokenizer_json import json_spec
from preproc.tokenizers.spec import Spec

_MODEL_FILES = (
    "tokenizer.model",
    "spiece.model",
    "sentencepiece.bpe.model",
    "sentencepiece.model",
    "spm.model",
)
_MAIN_FILES = ("tokenizer.json", *_MODEL_FILES, "vocab.txt", "vocab.json")
_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")
_BERT_CONFIG = {
    "do_lower_case": "lowercase",
    "strip_accents": "strip_accents",
    "tokenize_chinese_chars": "split_on_cjk",
}


def read_spec(
    source: FilePath, *, revision: str | None = None, token: str | bool | None = None, **options: Any
) -> Spec:
    """The spec in a file, a folder or a Hub repository. `options` go to the reader of its format."""
    if not isinstance(source, str | os.PathLike):
        raise TypeError(f"`source` is a {type(source).__name__}. Pass a Hub name, a folder or a file.")
    path = Path(source).expanduser()
    if path.is_file():
        return _read(path, _in_folder(path.parent), options)
    if path.is_dir():
        find = _in_folder(path)
    elif (
        isinstance(source, str)
        and _HUB_NAME.fullmatch(source)
        and path.suffix not in (".json", ".model", ".txt")
    ):
        find = _on_hub(source, revision, token)
    else:
        raise FileNotFoundError(f"There is no file or folder {source}.")
    main = next(filter(None, map(find, _MAIN_FILES)), None)
    if main is None and path.is_dir() and len(models := list(path.glob("*.model"))) == 1:
        main = models[0]
    if main is None:
        remedy = "" if path.is_dir() else " Check the name, and pass `token` if it is private or gated."
        raise FileNotFoundError(
            f"{source} has no tokenizer: it shows none of {', '.join(_MAIN_FILES)}.{remedy}"
        )
    return _read(main, find, options)


def _in_folder(folder: Path) -> Find:
    return lambda name: folder / name if (folder / name).is_file() else None


def _is_reachable(name: str, revision: str | None, token: str | bool | None) -> bool:
    """One quick try. Each download would retry for half a minute, for files that may not even exist."""
    from huggingface_hub import errors, get_hf_file_metadata, hf_hub_url

    url = hf_hub_url(name, _MAIN_FILES[0], revision=revision)
    try:
        get_hf_file_metadata(url, token=token)
    except Exception as error:  # Each release of the library has other errors for a failed connection.
        return isinstance(error, errors.HfHubHTTPError)
    return True


def _on_hub(name: str, revision: str | None, token: str | bool | None) -> Find:
    from huggingface_hub import errors, hf_hub_download

    offline = not _is_reachable(name, revision, token)

    def find(file: str) -> Path | None:
        try:
            return Path(hf_hub_download(name, file, revision=revision, token=token, local_files_only=offline))
        except errors.LocalEntryNotFoundError as error:
            status = getattr(getattr(error.__cause__, "response", None), "status_code", None)
            if offline or status in (403, 404):
                return None
            raise ConnectionError(f"Fetching {file} of {name!r} from the Hub failed. Try again.") from error
        except errors.EntryNotFoundError:
            return None
        except (errors.RepositoryNotFoundError, errors.RevisionNotFoundError) as error:
            raise FileNotFoundError(
                f"{name!r} is no local path, and the Hugging Face Hub does not show it at revision "
                f"{revision or 'main'!r}. Check the name, and pass `token` if it is private or gated."
            ) from error

    if offline and not any(map(find, _MAIN_FILES)):
        raise FileNotFoundError(
            f"{name!r} is no local path and is not in the Hugging Face cache, and the Hub cannot be reached. "
            "Check the name and the connection, or pass a folder."
        )
    return find


def _read(path: Path, find: Find, options: dict[str, Any]) -> Spec:
    suffix = path.suffix.lower()
    if suffix in (".model", ".spm"):
        return _call(sentencepiece_spec, path, [read_bytes(path)], options)
    if suffix not in (".txt", ".json"):
        raise ValueError(f"Cannot tell the format of {path}. Its name must end in .json, .model or .txt.")
    config = read_config(find)
    if suffix == ".txt":
        defaults = {option: config[key] for key, option in _BERT_CONFIG.items() if key in config}
        spec = _call(word_piece_spec, path, [path], defaults | options)
    elif path.name == "vocab.json" and (merges := find("merges.txt")):
        defaults = {"add_prefix_space": config.get("add_prefix_space", False)}
        spec = _call(byte_pair_spec, path, [path, merges], defaults | options)
    else:
        return _call(json_spec, path, [read_json(path), config], options)
    with blaming(path):
        return with_added_tokens(spec, config, find)


def _call(reader: Callable[..., Spec], path: Path, inputs: list[Any], options: dict[str, Any]) -> Spec:
    known = [name for name, p in inspect.signature(reader).parameters.items() if p.kind is p.KEYWORD_ONLY]
    if unknown := options.keys() - set(known):
        raise TypeError(
            f"`{min(unknown)}` is no option for {path.name}. Beside those of every tokenizer, it takes: "
            f"{', '.join(known) or 'none'}."
        )
    with blaming(path):
        return reader(*inputs, **options)
