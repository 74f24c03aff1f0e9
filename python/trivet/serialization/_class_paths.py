"""Files name classes and functions by PyTorch's module paths, whichever framework wrote them."""

import sys
from typing import Any

import trivet

from ..compat.finder import to_torch, to_trivet

Path = tuple[str, str]  # module, name

_SAVED_AS: dict[Path, Path] = {
    ("trivet", "UntypedStorage"): ("torch.storage", "UntypedStorage"),
    ("trivet._utils", "_rebuild_from_type_v2"): ("torch._tensor", "_rebuild_from_type_v2"),
    ("trivet.version", "TorchVersion"): ("torch.torch_version", "TorchVersion"),
}
_LOADED_AS = {saved: own for own, saved in _SAVED_AS.items()}
# PyTorch's own pickles name a built-in op by the extension module that holds it.
_LOADED_FROM = {"torch._C._nn": "trivet.nn.functional"}


def own_path(value: Any, name: str) -> Path:
    """Where a global is exported. A file must not name a private module, which may be renamed."""
    home = getattr(value, "__module__", None) or ""
    if to_torch(home) != home:
        if getattr(trivet, name, None) is value:
            return "trivet", name
        if home == "trivet._C.nn":
            return "trivet.nn.functional", name
        package = home.partition("._")[0]
        if getattr(sys.modules.get(package), name, None) is value:
            return package, name
    return home, name


def saved_path(path: Path) -> Path:
    return _SAVED_AS.get(path, (to_torch(path[0]), path[1]))


def loaded_path(path: Path) -> Path:
    module, name = path
    return _LOADED_AS.get(path, (_LOADED_FROM.get(module, to_trivet(module)), name))
