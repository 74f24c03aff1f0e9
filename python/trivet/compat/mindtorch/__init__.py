"""MindTorch: PyTorch's API, driven by MindSpore's functions.

`mindtorch.torch` is Trivet itself. Importing this package gives its classes what MindTorch adds.
"""

from trivet import Tensor, _lazy, optim

from ..finder import MINDTORCH_VERSION as __version__  # noqa: F401
from ..mindspore import Tensor as _MindSporeTensor
from ..mindspore import _stepping

_ADDITIONS: dict[type, dict[str, object]] = {
    Tensor: {"asnumpy": _MindSporeTensor.asnumpy, "astype": _MindSporeTensor.astype},
    optim.Optimizer: {
        "parameters": property(_stepping.parameters_of),
        "__call__": _stepping.step_with,
    },
}
for _class, _members in _ADDITIONS.items():
    for _name, _member in _members.items():
        setattr(_class, _name, _member)

__getattr__ = _lazy.importer(__name__, {})
