"""Folders and the Hub. A server on loopback stands in for the Hub."""

import http.server
import json
import os
import subprocess
import sys
import threading

import pytest

import preproc
from tests.tokenizers import zoo

SCRIPT = """
import sys, preproc
for name, revision, token in [("me/mine", "v1", "secret"), ("me/other", None, None)]:
    try:
        print(preproc.load_tokenizer(name, revision=revision, token=token).get_vocabulary())
    except FileNotFoundError as error:
        print(error)
"""


class Hub(http.server.BaseHTTPRequestHandler):
    """Has one private repository, with a vocab.txt at one revision."""

    def do_HEAD(self):
        folder, _, file = self.path.rpartition("/")
        allowed = folder == "/me/mine/resolve/v1" and self.headers["Authorization"] == "Bearer secret"
        body = b"[UNK]\nhello\n" if allowed and file == "vocab.txt" else b""
        self.send_response(200 if body else 404)
        if not body:
            self.send_header("X-Error-Code", "EntryNotFound" if allowed else "RepoNotFound")
        for header in {"X-Repo-Commit": "a" * 40, "ETag": '"e"', "Content-Length": len(body)}.items():
            self.send_header(*header)
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *arguments):
        pass


@pytest.mark.slow
def test_the_hub_with_a_token_and_a_revision_and_then_out_of_reach(tmp_path):
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")} | {
        "HF_HOME": str(tmp_path),
        "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "NO_PROXY": "127.0.0.1",
    }

    def run():
        return subprocess.check_output(
            [sys.executable, "-c", SCRIPT], env=environment, text=True, timeout=60
        ).splitlines()

    with server:
        threading.Thread(target=server.serve_forever).start()
        try:
            mine, other = run()
        finally:
            server.shutdown()
    assert mine == "['[UNK]', 'hello']"
    assert "pass `token`" in other
    cached, other = run()
    assert cached == mine
    assert "not in the Hugging Face cache, and the Hub cannot be reached" in other


def test_a_name_on_the_hub():
    tokenizer = preproc.load_tokenizer(zoo.HUB["bert"][0])
    assert isinstance(tokenizer, preproc.WordPieceTokenizer)
    assert tokenizer.tokenize(["hi you", "hi"]) == [[7632, 2017], [7632]]


@pytest.mark.parametrize("older", [False, True])
def test_tokens_that_were_added_to_a_plain_vocabulary(tmp_path, older):
    (tmp_path / "vocab.txt").write_text("[UNK]\na\n<\n")
    config, ids = {"pad_token": "<p>"}, {"newword": 3, "<p>": 4}
    if older:
        (tmp_path / "added_tokens.json").write_text(json.dumps(ids))
    else:
        flags = dict.fromkeys(("single_word", "lstrip", "rstrip"), False)
        config["added_tokens_decoder"] = {
            index: {"content": text, "special": index == 4, "normalized": index == 3, **flags}
            for text, index in ids.items()
        }
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(config))
    tokenizer = preproc.load_tokenizer(tmp_path, sequence_length=6)
    assert tokenizer(["aNewWord <p>"]).tolist() == [[1, 3, 2, 0, 0, 4]]
    (tmp_path / "vocab.txt").write_text("[UNK]\na\nb\nc\n")
    with pytest.raises(ValueError, match="both have the id 3"):
        preproc.load_tokenizer(tmp_path)


def test_code_in_a_folder_is_never_run(tmp_path):
    (tmp_path / "vocab.txt").write_text("[UNK]\nA\n")
    (tmp_path / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = {"auto_map": {"AutoTokenizer": ["custom.Mine", None]}, "do_lower_case": False}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(config))
    assert preproc.load_tokenizer(tmp_path)(["A"]) == [[1]]
    assert not (tmp_path / "ran").exists()


def test_what_is_not_there(tmp_path):
    with pytest.raises(FileNotFoundError, match="has no tokenizer"):
        preproc.load_tokenizer(tmp_path)
    with pytest.raises(FileNotFoundError, match="no file or folder"):
        preproc.load_tokenizer("models/tokenizer.json")
    with pytest.raises(TypeError, match="`lowercase` is no option"):
        preproc.load_tokenizer(zoo.SHIPPED / "python-docs-unigram", lowercase=True)
