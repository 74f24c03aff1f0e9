"""Downloads published weights and models, and keeps them where PyTorch does."""

import builtins
import hashlib
import importlib.util
import os
import re
import sys
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any
from urllib.parse import urlparse
from urllib.request import Request, urlopen

from . import serialization
from ._hub_repositories import Repository
from .serialization._atomic import replacing
from .serialization._locations import MapLocation

HASH_REGEX = re.compile(r"-([0-9a-f]+)\.")  # as in resnet50-0676ba61.pth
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
        found = HASH_REGEX.search(name) if check_hash else None
        download_url_to_file(url, path, found[1] if found else None, progress)
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if len(archive.namelist()) == 1:  # a saved file that its publisher then zipped
                with archive.open(archive.namelist()[0]) as file:
                    return serialization.load(file, map_location, weights_only=weights_only)
    return serialization.load(path, map_location, weights_only=weights_only)


def _checkout(
    github: str, force_reload: bool, skip_validation: bool, trust_repo: bool | str, verbose: bool
) -> str:
    repository = Repository(github, get_dir())
    repository.confirm_trust(trust_repo)
    if force_reload or (folder := repository.cached()) is None:
        return str(repository.fetch(partial(download_url_to_file, progress=False), skip_validation))
    if verbose:
        print(f"Using cache found in {folder}", file=sys.stderr)
    return str(folder)


@contextmanager
def _entry_points(folder: str) -> Iterator[dict[str, Callable[..., Any]]]:
    """The callables of `hubconf.py`, while they can import the modules beside it."""
    spec: Any = importlib.util.spec_from_file_location(
        "hubconf", os.path.join(folder, "hubconf.py")
    )
    hubconf = importlib.util.module_from_spec(spec)
    sys.path.insert(0, folder)
    try:
        spec.loader.exec_module(hubconf)
        needed = getattr(hubconf, "dependencies", ())
        if missing := [name for name in needed if importlib.util.find_spec(name) is None]:
            raise RuntimeError(f"Missing dependencies: {', '.join(missing)}")
        yield {name: value for name, value in sorted(vars(hubconf).items()) if callable(value)}
    finally:
        sys.path.remove(folder)


def _entry_point(entries: dict[str, Callable[..., Any]], model: str) -> Callable[..., Any]:
    if model not in entries:
        raise RuntimeError(f"Cannot find callable {model} in hubconf, which has {[*entries]}")
    return entries[model]


def load(
    repo_or_dir: str | os.PathLike[str],
    model: str,
    *args: Any,
    source: str = "github",
    trust_repo: bool | str = "check",
    force_reload: bool = False,
    verbose: bool = True,
    skip_validation: bool = False,
    **kwargs: Any,
) -> Any:
    """Calls the function `model` of a repository's `hubconf.py`."""
    if source.lower() not in ("github", "local"):
        raise ValueError(f"source must be 'github' or 'local', got {source!r}")
    folder = os.fspath(repo_or_dir)
    if source.lower() == "github":
        folder = _checkout(folder, force_reload, skip_validation, trust_repo, verbose)
    with _entry_points(folder) as entries:
        return _entry_point(entries, model)(*args, **kwargs)


def list(
    github: str,
    force_reload: bool = False,
    skip_validation: bool = False,
    trust_repo: bool | str = "check",
    verbose: bool = True,
) -> builtins.list[str]:
    with _entry_points(
        _checkout(github, force_reload, skip_validation, trust_repo, verbose)
    ) as entries:
        return [name for name in entries if not name.startswith("_")]


def help(
    github: str,
    model: str,
    force_reload: bool = False,
    skip_validation: bool = False,
    trust_repo: bool | str = "check",
) -> str | None:
    with _entry_points(
        _checkout(github, force_reload, skip_validation, trust_repo, True)
    ) as entries:
        return _entry_point(entries, model).__doc__
