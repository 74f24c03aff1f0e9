import hashlib
import io
import os
import sys
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.error import HTTPError

import pytest

import trivet
from trivet import _hub_repositories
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


HUBCONF = '''
dependencies = ["math"]
from hub_test_factor import FACTOR

def scaled(x, extra=0):
    """Multiplies."""
    return x * FACTOR + extra

def _hidden(): ...
'''


def repository(factor):
    return {"hubconf.py": HUBCONF, "hub_test_factor.py": f"FACTOR = {factor}"}


@pytest.fixture
def github(server, monkeypatch):
    """Publishes a branch on the test's own server, which stands in for GitHub."""

    def publish(ref, factor):
        file = io.BytesIO()
        with zipfile.ZipFile(file, "w") as archive:
            for name, text in repository(factor).items():
                archive.writestr(f"models-{factor}/{name}", text)
        server.files[f"/ann/models/{ref}.zip"] = file.getvalue()
        sys.modules.pop("hub_test_factor", None)

    monkeypatch.setattr(_hub_repositories, "ARCHIVE_URL", server.url + "/{owner}/{name}/{ref}.zip")
    monkeypatch.setattr("builtins.input", lambda prompt: "no")
    yield publish
    sys.modules.pop("hub_test_factor", None)


def test_a_local_repository(tmp_path, github):
    for name, text in repository(2).items():
        (tmp_path / name).write_text(text)
    path = list(sys.path)
    assert trivet.hub.load(tmp_path, "scaled", 5, source="local", extra=1) == 11
    with pytest.raises(RuntimeError, match="Cannot find callable other"):
        trivet.hub.load(tmp_path, "other", source="local")
    (tmp_path / "hubconf.py").write_text("dependencies = ['not_installed']")
    with pytest.raises(RuntimeError, match="Missing dependencies: not_installed"):
        trivet.hub.load(tmp_path, "scaled", source="local")
    assert sys.path == path


def test_a_repository_is_fetched_once_it_is_trusted_and_then_kept(github, tmp_path):
    github("refs/heads/master", 2)
    with pytest.raises(RuntimeError, match="not trusted"):
        trivet.hub.load("ann/models", "scaled", 5)
    assert not (tmp_path / "hub").exists()
    assert trivet.hub.load("ann/models", "scaled", 5, trust_repo=True) == 10
    assert sorted(os.listdir(tmp_path / "hub")) == ["ann_models_master", "trusted_list"]
    github("refs/heads/master", 30)
    assert trivet.hub.load("ann/models", "scaled", 5) == 10
    assert trivet.hub.list("ann/models") == ["scaled"]
    assert trivet.hub.help("ann/models", "scaled") == "Multiplies."
    github("refs/heads/master", 30)
    assert trivet.hub.load("ann/models", "scaled", 5, force_reload=True) == 150


def test_a_bare_commit_may_be_a_forks_so_it_needs_skip_validation(github):
    github("refs/tags/v1", 2)
    github("abc123", 2)
    assert trivet.hub.load("ann/models:v1", "scaled", 1, trust_repo=True) == 2
    with pytest.raises(ValueError, match="skip_validation"):
        trivet.hub.load("ann/models:abc123", "scaled", 1)
    assert trivet.hub.load("ann/models:abc123", "scaled", 1, skip_validation=True) == 2
    with pytest.raises(ValueError, match="owner/name"):
        trivet.hub.load("../../models", "scaled")
