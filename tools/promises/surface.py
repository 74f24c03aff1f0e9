"""What this Trivet offers. It runs under `trivet run`, so names are those that programs write."""

import fnmatch
import inspect
import pkgutil
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import trivet
from promises.record import Record
from promises.signatures import signatures_of
from trivet.cli._usage import CHIPS, COMMANDS

ROOT = Path(__file__).resolve().parents[2]
ABSENT = object()

# These have the names of another module, so one of them is recorded for all.
MIRRORS = ("mindspore.ops.function", "mindspore.ops.functional")
# What is public although neither PyTorch nor MindSpore lists it. `*` stands for any text.
OWN = {
    "torch": "explain _foreach_* Tensor.npu Tensor.is_npu",
    "torch.backends.cuda": "is_built sdp_kernel *_sdp *_sdp_enabled",
    "torch.backends.cudnn": "allow_tf32 benchmark deterministic enabled flags is_available version",
    "torch.backends.mkldnn": "enabled flags is_available",
    "torch.compiler": "explain",
    "torch.devices": "Rewrite Rewrite.* rewrites reset_rewrites",
    "torch.distributed": "is_hccl_available",
    "torch.nn": "Module.npu",
    "torch.npu": "*",
    "torch.npu.amp": "autocast GradScaler custom_*",
    "torch.version": "trivet",
    "torch_npu": "npu",
    "torch_npu.profiler": "profile schedule tensorboard_trace_handler Prof* *Type Ai* _Exp*",
    "mindspore": "ms_class ms_function",
    "mindspore.device_context": "ascend cpu gpu",
    "mindspore.log": "critical debug error info warning",
    **dict.fromkeys(MIRRORS, "depend"),
    "mindspore.dataset.transforms.c_transforms": "Compose OneHot TypeCast",
    "mindspore.dataset.transforms.py_transforms": "Compose",
    "mindspore.dataset.vision.c_transforms": "[A-Z]*",
    "mindspore.dataset.vision.py_transforms": "[A-Z]*",
}
# Importing MindTorch changes `torch`, so its additions come last.
MINDTORCH = {
    "mindtorch.tools": "mstorch_enable",
    "mindtorch.torch": "cast_to_* Tensor.asnumpy Tensor.astype",
    "mindtorch.torch.nn": "Module.set_train Module.trainable_params",
    "mindtorch.torch.optim": "Optimizer.parameters",
}
# Programs are handed these and never make one, so their constructors are not public.
HANDED_OUT = """BatchInfo CustomOpDef EventList FunctionEvent FunctionEventAvg Future Measurement
ONNXProgram ProcessContext ProcessGroup RecursiveScriptModule Rewrite ScriptFunction TracedModule
Work"""
# A class with more members than this has a section of its own.
MOST_INLINE = 12


def find(path: str) -> Any:
    """A path is `module:name` or `module:Class.member`."""
    try:
        value = pkgutil.resolve_name(path)
    except (AttributeError, ImportError):
        return ABSENT
    return ABSENT if hasattr(value, "_absence") else value


def signatures_at(path: str) -> list[str]:
    _, is_member, member = path.partition(":")[2].rpartition(".")
    if not is_member:
        return [] if member in HANDED_OUT.split() else signatures_of(find(path))
    stored = inspect.getattr_static(find(path.removesuffix(f".{member}")), member, None)
    binds_self = not isinstance(stored, (staticmethod, classmethod, type))
    return signatures_of(find(path), binds_self)


def modules_of(package: str, folder: str) -> list[str]:
    base = Path(trivet.__file__).parent / folder
    paths = (path.relative_to(base).with_suffix("").parts for path in base.rglob("*.py"))
    names = (".".join([package, *parts]).removesuffix(".__init__") for parts in paths)
    return [name for name in names if "._" not in name and name not in MIRRORS]


def paths_in_original(python: str, modules: list[str]) -> list[str]:
    """-I keeps the launcher's finder out of that interpreter."""
    command = [python, "-I", str(Path(__file__).with_name("originals.py")), *modules]
    run = subprocess.run(command, capture_output=True, text=True)
    if run.returncode:
        sys.exit(run.stderr)
    return re.findall(r"^[\w.]+:[\w.]+$", run.stdout, re.MULTILINE)


def paths_matching(patterns: dict[str, str]) -> Iterator[str]:
    for module, pattern in ((key, each) for key in patterns for each in patterns[key].split()):
        owner, dot, member = pattern.rpartition(".")
        holder = find(f"{module}:{owner}")
        names = getattr(holder, "__all__", dir(holder)) if member == "*" else dir(holder)
        for name in fnmatch.filter(names, member) if "*" in member else [member]:
            if name.startswith("_") == member.startswith("_"):
                yield f"{module}:{owner}{dot}{name}"


def _own_members(owner: str, names: list[str], homes: dict[int, str]) -> dict[str, list[str]]:
    """Not those that the class has as a recorded base has them, or from Python itself."""

    def is_inherited(name: str, signatures: list[str], base: type) -> bool:
        if not hasattr(base, name):
            return False
        if id(base) in homes:
            return signatures == signatures_at(f"{homes[id(base)]}.{name}")
        return base.__module__.partition(".")[0] in sys.stdlib_module_names

    bases = find(owner).__mro__[1:]
    members = {name: signatures_at(f"{owner}.{name}") for name in names}
    return {
        name: x
        for name, x in members.items()
        if not any(is_inherited(name, x, base) for base in bases)
    }


def add_names(paths: Iterable[str], record: Record) -> None:
    """Records those of `paths` that Trivet has."""
    homes: dict[int, str] = {}  # the first path of each object
    members = defaultdict(list)
    for path in sorted(set(paths), key=_makers_first):
        module, name = path.split(":")
        owner, is_member, member = name.partition(".")
        if find(path) is ABSENT:
            continue
        if is_member:
            members[f"{module}:{owner}"].append(member)
        else:
            is_home = homes.setdefault(id(find(path)), path) == path
            record.setdefault(module, {})[name] = signatures_at(path) if is_home else []
    for path, names in members.items():
        if homes.get(id(find(path)), path) == path:
            own, (module, owner) = _own_members(path, names, homes), path.split(":")
            if len(own) > MOST_INLINE:
                record[path] = own
            else:
                record.setdefault(module, {}).update({f"{owner}.{x}": own[x] for x in own})


def _makers_first(path: str) -> tuple[bool, bool, int, str]:
    module = path.partition(":")[0]
    borrows = module.startswith(("mindspore.mint", "mindspore.numpy"))
    return module.startswith("mind"), borrows, module.count("."), path


def commands_and_variables() -> Record:
    def flags_in(text: str) -> list[str]:
        return re.findall(r"(?<![\w-])--?[a-z][a-z-]*", text)

    def flags_of(*command: str | Path) -> list[str]:
        printed = subprocess.check_output([*command, "--help"], text=True)
        return flags_in("".join(re.findall(r"^  -.*?(?:  |$)", printed, re.MULTILINE)))

    def variables_in(*patterns: str, quote: str = "") -> set[str]:
        texts = (path.read_text() for pattern in patterns for path in ROOT.glob(pattern))
        return {name for text in texts for name in re.findall(f"{quote}(TRIVET_[\\w{{}}]+)", text)}

    read = variables_in("src/**/*.cpp", "python/**/*.py", quote='"')
    read |= {name.format(kind.upper()) for name in read for kind in trivet._C.accelerator_types()}
    words = {f"$ trivet {name}": flags_in(usage) for name, (usage, _) in COMMANDS.items()}
    words["$ trivet run"] += CHIPS
    words["$ trivet-infer"] = flags_of(ROOT / "build/bin/trivet-infer")
    for example in ("examples/train_resnet50.py", "examples/train_resnet50_torch.py"):
        words[f"$ {example}"] = flags_of(sys.executable, ROOT / example)
    words["$ environment"] = sorted(read & variables_in("docs/*.md"))
    return {title: {word: [] for word in each} for title, each in words.items()}
