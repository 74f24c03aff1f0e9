import hashlib
import io
import os
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.error import HTTPError

import pytest

import trivet
from trivet.utils.model_zoo import load_url


def weights():
    file = io.BytesIO()
    trivet.save({"w": trivet.ones(2)}, file)
    return file.getvalue()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path not in self.server.files:
            self.send_error(404)
            return
        data = self.server.files[self.path]
        self.send_response(200)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data[:100] if "cut" in self.path else data)


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.url = {}, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_download_is_checked_and_kept(server, tmp_path):
    name = f"net-{hashlib.sha256(weights()).hexdigest()[:8]}.pth"
    server.files[f"/{name}?raw"] = weights()
    for _ in range(2):
        assert load_url(f"{server.url}/{name}?raw", check_hash=True)["w"].tolist() == [1, 1]
        server.files.clear()
    assert os.listdir(tmp_path / "hub/checkpoints") == [name]


def test_zipped_download(server):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("net.pth", weights())
    server.files["/net.zip"] = file.getvalue()
    assert load_url(f"{server.url}/net.zip")["w"].tolist() == [1, 1]


@pytest.mark.parametrize(
    ("name", "kind", "cause"),
    [
        ("net-00000000.pth", RuntimeError, "invalid hash"),
        ("cut.pth", RuntimeError, "ended after 100"),
        ("missing.pth", HTTPError, "404"),
    ],
)
def test_failed_download_leaves_nothing(server, tmp_path, name, kind, cause):
    server.files = {"/net-00000000.pth": weights(), "/cut.pth": weights()}
    with pytest.raises(kind, match=cause):
        load_url(f"{server.url}/{name}", check_hash=True)
    assert os.listdir(tmp_path / "hub/checkpoints") == []
