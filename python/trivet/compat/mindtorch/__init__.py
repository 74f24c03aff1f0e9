"""MindTorch: PyTorch's API, driven by MindSpore's functions.

`mindtorch.torch` is Trivet itself. Importing this package gives its classes what MindTorch adds.
"""

import functools
from typing import Any

import trivet
from trivet import Tensor, _lazy, nn, optim

from ..finder import MINDTORCH_VERSION as __version__  # noqa: F401
from ..mindspore import Tensor as _MindSporeTensor
from ..mindspore import _stepping
from ..mindspore.common.tensor import map_tensors

torch = trivet


def _trainable_params(module: nn.Module, recurse: bool = True) -> list[Any]:
    return [param for param in module.parameters(recurse) if param.requires_grad]


def _from_numpy(array: Any) -> Tensor:
    """A MindTorch program never moves a tensor: all are on the context's device."""
    return trivet._C.from_numpy(array).to(trivet.get_default_device())


_ADDITIONS: dict[object, dict[str, object]] = {
    trivet: {
        "from_numpy": _from_numpy,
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
    optim.Optimizer: {
        "parameters": property(_stepping.parameters_of),
        "__call__": _stepping.step_with,
    },
}
for _owner, _members in _ADDITIONS.items():
    for _name, _member in _members.items():
        setattr(_owner, _name, _member)

__getattr__ = _lazy.importer(__name__, {})
