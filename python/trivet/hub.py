"""Downloads published weights, and keeps them where PyTorch does."""

import hashlib
import os
import re
import sys
import zipfile
from typing import Any
from urllib.parse import urlparse
from urllib.request import Request, urlopen

from .serialization import load
from .serialization.atomic import replacing
from .serialization.locations import MapLocation

_HASH_IN_NAME = re.compile(r"-([0-9a-f]+)\.")  # as in resnet50-0676ba61.pth
_chosen_dir: str | None = None


def _get_torch_home() -> str:
    cache = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    return os.path.expanduser(os.environ.get("TORCH_HOME") or os.path.join(cache, "torch"))


def get_dir() -> str:
    return _chosen_dir or os.path.join(_get_torch_home(), "hub")


def set_dir(d: str | os.PathLike[str]) -> None:
    global _chosen_dir
    _chosen_dir = os.path.expanduser(d)


def download_url_to_file(
    url: str, dst: str, hash_prefix: str | None = None, progress: bool = True
) -> None:
    """`dst` appears only if all of it arrived, with a SHA-256 that starts with `hash_prefix`."""
    from tqdm import tqdm

    request = Request(url, headers={"User-Agent": "trivet"})
    with urlopen(request) as response, replacing(os.path.expanduser(dst)) as file:
        expected = int(response.headers.get("Content-Length", 0))
        digest, received = hashlib.sha256(), 0
        with tqdm(total=expected or None, unit="B", unit_scale=True, disable=not progress) as bar:
            while chunk := response.read(1 << 17):
                file.write(chunk)
                digest.update(chunk)
                received += len(chunk)
                bar.update(len(chunk))
        if received < expected:
            raise RuntimeError(f"the download of {url} ended after {received} of {expected} bytes")
        if not digest.hexdigest().startswith(hash_prefix or ""):
            raise RuntimeError(
                f"invalid hash value for {url}: expected {hash_prefix}, got {digest.hexdigest()}"
            )


def load_state_dict_from_url(
    url: str,
    model_dir: str | None = None,
    map_location: MapLocation = None,
    progress: bool = True,
    check_hash: bool = False,
    file_name: str | None = None,
    weights_only: bool = False,
) -> Any:
    """Loads the file at `url`, downloading it only if `model_dir` lacks it."""
    folder = model_dir or os.path.join(get_dir(), "checkpoints")
    name = file_name or os.path.basename(urlparse(url).path)
    path = os.path.join(folder, name)
    if not os.path.isfile(path):
        os.makedirs(folder, exist_ok=True)
        print(f'Downloading: "{url}" to {path}', file=sys.stderr)
        found = _HASH_IN_NAME.search(name) if check_hash else None
        download_url_to_file(url, path, found[1] if found else None, progress)
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if len(archive.namelist()) == 1:  # a saved file that its publisher then zipped
                with archive.open(archive.namelist()[0]) as file:
                    return load(file, map_location, weights_only=weights_only)
    return load(path, map_location, weights_only=weights_only)
