"""Makes `torch`, `mindspore` and their like other names for Trivet's modules.

This runs at the start of every interpreter under `trivet run`, so it imports next to nothing.
"""

import os
import sys
from collections.abc import Iterator, Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType

TORCH_VERSION = "2.13.0"
MINDSPORE_VERSION = "2.10.0"
MINDTORCH_VERSION = "0.4.0"
CHECK_VARIABLE = "TRIVET_CHECK_FOLDER"
STEPS_VARIABLE = "TRIVET_CHECK_STEPS"
DEVICE_VARIABLE = "TRIVET_DEVICE"
MODE_VARIABLE = "TRIVET_MODE"
PROFILE_VARIABLE = "TRIVET_PROFILE"
TRANSFER_VARIABLE = "TORCH_TRANSFER_TO_NPU"
PACKAGE = os.path.dirname(os.path.dirname(__file__))

# Each package that a program may import, with the one that it gets. The first match counts.
ALIASES = {
    "torch": "trivet",
    "torch_npu.npu": "trivet.npu",
    "torch_npu": "trivet.compat.torch_npu",
    "mindspore": "trivet.compat.mindspore",
    "mindtorch.torch": "trivet",
    "mindtorch.torchvision": "torchvision",
    "mindtorch": "trivet.compat.mindtorch",
}
# Each distribution that Trivet stands in for, with its project's name and its version.
DISTRIBUTIONS = {
    "torch": ("PyTorch", TORCH_VERSION),
    "torch_npu": ("torch_npu", TORCH_VERSION),
    "mindspore": ("MindSpore", MINDSPORE_VERSION),
    "mindtorch": ("MindTorch", MINDTORCH_VERSION),
}


def _is_inside(module: str, package: str) -> bool:
    return module == package or module.startswith(package + ".")


def _renamed(module: str, old: str, new: str) -> str:
    return new + module[len(old) :] if _is_inside(module, old) else module


def to_trivet(module: str) -> str:
    return _renamed(module, "torch", "trivet")


def to_torch(module: str) -> str:
    return _renamed(module, "trivet", "torch")


def _placeholders(module: str) -> dict[str, object] | None:
    return import_module("trivet.compat.placeholders").NAMES.get(to_torch(module))


def _complete(module: ModuleType) -> None:
    """Adds the module's placeholders, and the error for a name that it lacks."""
    if module.__name__ == "trivet._out_of_scope":  # which `_lazy` itself imports
        return
    fallback = import_module("trivet._lazy").importer(module.__name__, {})
    for name, value in {**(_placeholders(module.__name__) or {}), "__getattr__": fallback}.items():
        vars(module).setdefault(name, value)


class SourceLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        _complete(module)


class PlaceholderLoader:
    def create_module(self, spec: ModuleSpec) -> None:
        """Leaves it to Python."""

    def exec_module(self, module: ModuleType) -> None:
        _complete(module)


class PackageLoader(SourceLoader):
    """Loads Trivet itself, and then applies the options of `trivet run`."""

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        _complete(module._C)
        if os.environ.get(CHECK_VARIABLE):
            import_module("trivet._checker.session").start()
        if device := os.environ.get(DEVICE_VARIABLE):
            import_module("trivet.accelerator._choice").redirect(device)
            module._C.wrap_device_indices()
        if os.environ.get(TRANSFER_VARIABLE) == "1":
            import_module("trivet.compat.torch_npu.contrib.transfer_to_npu")
        if request := os.environ.get(PROFILE_VARIABLE):
            import_module("trivet.profiler._whole_program").start(request)
        if os.environ.get(MODE_VARIABLE) == "graph":
            module._C.record_from_now_on()


class AliasLoader:
    def __init__(self, alias: str) -> None:
        self.alias, self.original = alias, ALIASES[alias]

    def create_module(self, spec: ModuleSpec) -> None:
        """Leaves it to Python: the module is a placeholder, which `exec_module` replaces."""

    def exec_module(self, module: ModuleType) -> None:
        import_module(_renamed(module.__name__, self.alias, self.original))
        # Every loaded module gets its alias now. Importing one later would bind it in its parent
        # again, over a function of the same name such as `multiprocessing.spawn`.
        for name, loaded in list(sys.modules.items()):
            if _is_inside(name, self.original):
                sys.modules[_renamed(name, self.original, self.alias)] = loaded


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
    if name in ALIASES.values():
        path = [os.path.join(PACKAGE, *name.split(".")[1:-1])]
    spec = PathFinder.find_spec(name, path)
    if name in ("trivet.compat", "trivet.compat.placeholders"):  # which `_complete` imports
        return spec
    if spec is None and _placeholders(name) is not None:
        return ModuleSpec(name, PlaceholderLoader(), is_package=True)  # type: ignore[arg-type]
    if spec and isinstance(spec.loader, SourceFileLoader):
        spec.loader = SourceLoader(name, spec.loader.path)
    return spec


def _find_library(name: str, alias: str) -> ModuleSpec | None:
    from importlib.util import find_spec

    if (spec := find_spec(name)) is None and "." not in name:
        raise ModuleNotFoundError(f"{alias} means {name}, which is not installed", name=alias)
    return spec


def _is_importing() -> bool:
    """Whether `Finder.find_spec` serves an import. `importlib.util.find_spec` must get None."""
    return sys._getframe(3).f_code.co_name == "_find_and_load_unlocked"


class Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if _is_inside(name, "trivet"):
            return _find_original(name, path)
        alias = next((alias for alias in ALIASES if _is_inside(name, alias)), None)
        if alias is None:
            return None
        target_name = _renamed(name, alias, ALIASES[alias])
        if _is_inside(target_name, "trivet"):
            original = _find_original(target_name, path)
        else:
            original = _find_library(target_name, name)
        if original:
            spec = ModuleSpec(name, AliasLoader(alias), origin=original.origin)  # type: ignore[arg-type]
            spec.submodule_search_locations = original.submodule_search_locations
            return spec
        if _is_importing():
            project, _ = DISTRIBUTIONS[name.partition(".")[0]]
            message = f"No module named {name!r}: Trivet, which stands in for {project}, lacks it"
            if reason := import_module("trivet._out_of_scope").reason_for(name.rpartition(".")[2]):
                message += f": {reason}"
            raise ModuleNotFoundError(message, name=name)
        return None

    def find_distributions(self, context: object = None) -> Iterator[object]:
        from importlib.metadata import Distribution
        from pathlib import Path

        class StandIn(Distribution):
            def __init__(self, name: str, version: str) -> None:
                self.files_by_name = {
                    "METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
                    "top_level.txt": f"{name}\n",
                }

            def read_text(self, filename: str) -> str | None:
                return self.files_by_name.get(filename)

            def locate_file(self, path: str | os.PathLike[str]) -> Path:
                return Path(PACKAGE).parent / path

        wanted = getattr(context, "name", None)
        for name, (_, version) in DISTRIBUTIONS.items():
            if not wanted or wanted.lower().replace("-", "_") == name:
                yield StandIn(name, version)
