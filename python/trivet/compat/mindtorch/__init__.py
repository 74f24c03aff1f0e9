"""MindTorch: PyTorch's API, driven by MindSpore's functions.

`mindtorch.torch` is Trivet itself. Importing this package gives its classes what MindTorch adds.
"""

import functools
from importlib import import_module
from typing import Any

import trivet
from trivet import Tensor, _lazy, nn, optim
from trivet.utils.data import DataLoader

from ..finder import MINDTORCH_VERSION as __version__  # noqa: F401
from ..mindspore import Tensor as _MindSporeTensor
from ..mindspore import _stepping
from ..mindspore.common.tensor import map_tensors
from . import _placement

torch = trivet


def _trainable_params(module: nn.Module, recurse: bool = True) -> list[Any]:
    return [param for param in module.parameters(recurse) if param.requires_grad]


_ADDITIONS: dict[object, dict[str, object]] = {
    trivet: {
        **_placement.legacy_types(),
        "from_numpy": _placement.from_numpy,
        "cast_to_ms_tensor": functools.partial(
            map_tensors, lambda x: x.as_subclass(_MindSporeTensor)
        ),
        "cast_to_adapter_tensor": functools.partial(map_tensors, lambda x: x.as_subclass(Tensor)),
    },
    Tensor: {
        "asnumpy": _MindSporeTensor.asnumpy,
        "astype": _MindSporeTensor.astype,
        # MindTorch tapes nothing outside `grad`, so its programs do not detach first.
        "numpy": functools.partialmethod(Tensor.numpy, force=True),
    },
    nn.Module: {
        "trainable_params": _trainable_params,
        "set_train": lambda module, mode=True: module.train(mode),
    },
    DataLoader: {"__iter__": _placement.iterate},
    optim.Optimizer: {
        "parameters": property(_stepping.parameters_of),
        "__call__": _stepping.step_with,
    },
}
for _owner, _members in _ADDITIONS.items():
    for _name, _member in _members.items():
        setattr(_owner, _name, _member)

_own_submodule = _lazy.importer(__name__, {})


def __getattr__(name: str) -> Any:
    return import_module("torchvision") if name == "torchvision" else _own_submodule(name)
