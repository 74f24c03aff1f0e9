"""Fetches a repository from GitHub for `hub.load`, once the user trusts it."""

from __future__ import annotations

import re
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path
from urllib.error import HTTPError

ARCHIVE_URL = "https://github.com/{owner}/{name}/archive/{ref}.zip"
# The owners whose code PyTorch runs without asking.
_TRUSTED_OWNERS = ("facebookincubator", "facebookresearch", "fairinternal", "pytorch")
_NOT_FOUND = 404


class Repository:
    """Named as "owner/name" or "owner/name:ref", and cached in `cache` under PyTorch's names."""

    def __init__(self, text: str, cache: str) -> None:
        if not (found := re.fullmatch(r"([\w.-]+)/([\w.-]+)(?::([^:\s]+))?", text)):
            raise ValueError(
                f"a repository is named 'owner/name' or 'owner/name:ref', got {text!r}"
            )
        self.owner, self.name, ref = found.groups()
        self.refs = [ref] if ref else ["main", "master"]
        self.cache = Path(cache)

    def _folder(self, ref: str) -> Path:
        return self.cache / f"{self.owner}_{self.name}_{ref.replace('/', '_')}"

    def cached(self) -> Path | None:
        return next(filter(Path.is_dir, map(self._folder, self.refs)), None)

    def confirm_trust(self, trust_repo: bool | str | None) -> None:
        listing, key = self.cache / "trusted_list", f"{self.owner}_{self.name}"
        is_listed = listing.exists() and key in listing.read_text().split()
        is_known = is_listed or self.owner in _TRUSTED_OWNERS or self.cached() is not None
        if trust_repo is False or (trust_repo is not True and not is_known):
            try:
                answer = input(f"Run code from {self.owner}/{self.name}, now and later? (y/N) ")
            except EOFError:
                answer = "no"
            if answer.lower() not in ("y", "yes"):
                raise RuntimeError(
                    f"{self.owner}/{self.name} is not trusted; pass trust_repo=True to run its code"
                )
        if not is_listed:
            self.cache.mkdir(parents=True, exist_ok=True)
            with listing.open("a") as file:
                print(key, file=file)

    def fetch(self, download: Callable[[str, str], None], allows_commits: bool) -> Path:
        """GitHub serves a fork's commits under the parent's name, but not its branches or tags."""
        prefixes = [""] if allows_commits else ["refs/heads/", "refs/tags/"]
        with tempfile.TemporaryDirectory(dir=self.cache) as scratch:
            for ref, prefix in ((ref, prefix) for ref in self.refs for prefix in prefixes):
                url = ARCHIVE_URL.format(owner=self.owner, name=self.name, ref=prefix + ref)
                try:
                    download(url, f"{scratch}/archive.zip")
                except HTTPError as error:
                    if error.code == _NOT_FOUND:
                        continue
                    raise
                print(f'Downloaded "{url}" to {self._folder(ref)}', file=sys.stderr)
                return self._unpack(Path(scratch), self._folder(ref))
        raise ValueError(
            f"{self.owner}/{self.name} has no branch or tag {' or '.join(self.refs)}; for a "
            "commit, pass skip_validation=True"
        )

    @staticmethod
    def _unpack(scratch: Path, folder: Path) -> Path:
        with zipfile.ZipFile(scratch / "archive.zip") as archive:
            archive.extractall(scratch / "unpacked")
        (root,) = (scratch / "unpacked").iterdir()
        shutil.rmtree(folder, ignore_errors=True)
        return root.rename(folder)
