"""Makes `torch` and its submodules other names for Trivet's modules.

This runs at the start of every interpreter under `trivet run`, so it imports next to nothing.
"""

import os
import sys
from collections.abc import Iterator, Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType

TORCH_VERSION = "2.13.0"
DEVICE_VARIABLE = "TRIVET_DEVICE"
MODE_VARIABLE = "TRIVET_MODE"
PACKAGE = os.path.dirname(os.path.dirname(__file__))


def _renamed(module: str, old: str, new: str) -> str:
    top, dot, rest = module.partition(".")
    return new + dot + rest if top == old else module


def to_trivet(module: str) -> str:
    return _renamed(module, "torch", "trivet")


def to_torch(module: str) -> str:
    return _renamed(module, "trivet", "torch")


class PackageLoader(SourceFileLoader):
    """Loads Trivet itself, and then applies `--device` and `--mode`."""

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        if device := os.environ.get(DEVICE_VARIABLE):
            import_module("trivet.accelerator")._redirect(device)
        if os.environ.get(MODE_VARIABLE) == "graph":
            module._C.record_from_now_on()


class AliasLoader:
    def create_module(self, spec: ModuleSpec) -> None:
        """Leaves it to Python: the module is a placeholder, which `exec_module` replaces."""

    def exec_module(self, module: ModuleType) -> None:
        import_module(to_trivet(module.__name__))
        # Every loaded module gets its alias now. Importing one later would bind it in its parent
        # again, over a function of the same name such as `multiprocessing.spawn`.
        for name, loaded in list(sys.modules.items()):
            if (alias := to_torch(name)) != name:
                sys.modules[alias] = loaded


def _find_package() -> ModuleSpec:
    """The launcher's own Trivet, which need not be on a child interpreter's path."""
    origin = os.path.join(PACKAGE, "__init__.py")
    spec = ModuleSpec("trivet", PackageLoader("trivet", origin), origin=origin)
    spec.submodule_search_locations = [PACKAGE]
    spec.has_location = True
    return spec


def _find_original(name: str, path: Sequence[str] | None) -> ModuleSpec | None:
    if name == "trivet":
        return _find_package()
    return PathFinder.find_spec(name, path)


def _is_importing() -> bool:
    """Whether `Finder.find_spec` serves an import. `importlib.util.find_spec` must get None."""
    return sys._getframe(3).f_code.co_name == "_find_and_load_unlocked"


class Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name == "trivet":
            return _find_package()
        if to_trivet(name) == name:
            return None
        if original := _find_original(to_trivet(name), path):
            alias = ModuleSpec(name, AliasLoader(), origin=original.origin)  # type: ignore[arg-type]
            alias.submodule_search_locations = original.submodule_search_locations
            return alias
        if _is_importing():
            message = f"No module named {name!r}: Trivet, which stands in for PyTorch, lacks it"
            raise ModuleNotFoundError(message, name=name)
        return None

    def find_distributions(self, context: object = None) -> Iterator[object]:
        from importlib.metadata import Distribution
        from pathlib import Path

        class TorchDistribution(Distribution):
            def read_text(self, filename: str) -> str | None:
                metadata = f"Metadata-Version: 2.1\nName: torch\nVersion: {TORCH_VERSION}\n"
                return {"METADATA": metadata, "top_level.txt": "torch\n"}.get(filename)

            def locate_file(self, path: str | os.PathLike[str]) -> Path:
                return Path(PACKAGE).parent / path

        if (getattr(context, "name", None) or "torch").lower() == "torch":
            yield TorchDistribution()
