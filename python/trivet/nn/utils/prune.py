"""Pruning: before each call, `name` is set to the parameter `name_orig` times `name_mask`.

An `amount` is a count if it is an int, and otherwise a share of what is still unpruned.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from numbers import Integral, Real
from typing import Any

import trivet
from trivet import Tensor

from ..modules.module import Module


def _checked_amount(amount: Any) -> Any:
    if not isinstance(amount, Real):
        raise TypeError(f"amount must be an int or a float, got {type(amount).__name__}")
    if float(amount) < 0 or (not isinstance(amount, Integral) and float(amount) > 1):
        raise ValueError(f"amount must be a count, or a share from 0 to 1, got {amount}")
    return amount


def _count(amount: Any, total: int) -> int:
    count = int(amount) if isinstance(amount, Integral) else round(amount * total)
    if count > total:
        raise ValueError(f"amount must be at most the {total} that are left to prune, got {amount}")
    return count


def _hook_key(module: Module, name: str) -> int | None:
    for key, hook in module._forward_pre_hooks.items():
        if isinstance(hook, BasePruningMethod) and hook._tensor_name == name:
            return key
    return None


def _check_sizes(given: Tensor, what: str, tensor: Tensor) -> None:
    if given.shape != tensor.shape:
        raise AssertionError(
            f"{what} must have sizes {list(tensor.shape)}, got {list(given.shape)}"
        )


class BasePruningMethod(ABC):
    """A subclass defines `compute_mask`, and `PRUNING_TYPE`: unstructured, structured or global."""

    PRUNING_TYPE: str
    _tensor_name: str

    @abstractmethod
    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        """`default_mask` with more zeros, chosen by the scores `t`."""

    def __call__(self, module: Module, inputs: Any) -> None:
        setattr(module, self._tensor_name, self.apply_mask(module))

    def apply_mask(self, module: Module) -> Tensor:
        original = getattr(module, f"{self._tensor_name}_orig")
        return original * getattr(module, f"{self._tensor_name}_mask").to(original.dtype)

    @classmethod
    def apply(
        cls, module: Module, name: str, *args: Any, importance_scores: Any = None, **kwargs: Any
    ) -> BasePruningMethod:
        """Prunes a module, on top of any earlier pruning. A failure leaves it as it was."""
        method: BasePruningMethod = cls(*args, **kwargs)
        method._tensor_name = name
        tensor, key = getattr(module, name), _hook_key(module, name)
        scores = tensor if importance_scores is None else importance_scores
        _check_sizes(scores, "importance_scores", tensor)
        if key is None:
            mask = method.compute_mask(scores, trivet.ones_like(tensor))
            module.register_parameter(f"{name}_orig", tensor)
            del module._parameters[name]
        else:
            earlier = module._forward_pre_hooks[key]
            is_container = isinstance(earlier, PruningContainer)
            method = PruningContainer(*(earlier if is_container else [earlier]), method)
            mask = method.compute_mask(scores, getattr(module, f"{name}_mask").clone())
            del module._forward_pre_hooks[key]
        module.register_buffer(f"{name}_mask", mask)
        module.register_forward_pre_hook(method)
        method(module, ())
        return method

    def prune(
        self, t: Tensor, default_mask: Tensor | None = None, importance_scores: Tensor | None = None
    ) -> Tensor:
        """A pruned copy of a tensor."""
        scores = t if importance_scores is None else importance_scores
        _check_sizes(scores, "importance_scores", t)
        mask = trivet.ones_like(t) if default_mask is None else default_mask
        return t * self.compute_mask(scores, mask)

    def remove(self, module: Module) -> None:
        name = self._tensor_name
        parameter = getattr(module, f"{name}_orig")
        parameter.data = self.apply_mask(module).detach()
        delattr(module, f"{name}_orig")
        delattr(module, f"{name}_mask")
        setattr(module, name, parameter)


class PruningContainer(BasePruningMethod):
    """The methods that were applied to one tensor. The last sees only what the others left."""

    def __init__(self, *args: BasePruningMethod) -> None:
        self._pruning_methods: tuple[Any, ...] = ()
        if args:
            self._tensor_name = args[0]._tensor_name
        for method in args:
            self.add_pruning_method(method)

    def add_pruning_method(self, method: BasePruningMethod) -> None:
        if not isinstance(method, BasePruningMethod):
            raise TypeError(f"expected a pruning method, got {type(method).__name__}")
        if method._tensor_name != self._tensor_name:
            raise ValueError(
                f"the method must prune '{self._tensor_name}', got '{method._tensor_name}'"
            )
        self._pruning_methods += (method,)

    def __len__(self) -> int:
        return len(self._pruning_methods)

    def __iter__(self) -> Iterator[BasePruningMethod]:
        return iter(self._pruning_methods)

    def __getitem__(self, idx: int) -> BasePruningMethod:
        return self._pruning_methods[idx]

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        method, mask = self._pruning_methods[-1], default_mask.to(t.dtype, copy=True)
        left: Any = ...
        if method.PRUNING_TYPE == "unstructured":
            left = mask == 1
        elif method.PRUNING_TYPE == "structured":
            has_weights = (_slices(mask, method.dim) != 0).any(1)
            left = (*[slice(None)] * (method.dim % t.dim()), has_weights)
        elif method.PRUNING_TYPE != "global":
            raise ValueError(f"unknown PRUNING_TYPE {method.PRUNING_TYPE!r}")
        mask[left] = method.compute_mask(t[left], mask[left]).to(mask.dtype)
        return mask


class Identity(BasePruningMethod):
    PRUNING_TYPE = "unstructured"

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        return default_mask


class _Unstructured(BasePruningMethod):
    PRUNING_TYPE = "unstructured"

    def __init__(self, amount: float) -> None:
        self.amount = _checked_amount(amount)

    @abstractmethod
    def _expendability(self, t: Tensor) -> Tensor: ...

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        if not (count := _count(self.amount, t.numel())):
            return default_mask.clone()
        pruned = self._expendability(t.detach()).flatten().topk(count).indices
        return default_mask.flatten().index_fill(0, pruned, 0).view(t.shape)


class RandomUnstructured(_Unstructured):
    def _expendability(self, t: Tensor) -> Tensor:
        return trivet.rand_like(t)


class L1Unstructured(_Unstructured):
    def _expendability(self, t: Tensor) -> Tensor:
        return -t.abs()


def _slices(t: Tensor, dim: int) -> Tensor:
    """One row for each position along `dim`."""
    if t.dim() < 2:
        raise ValueError(f"structured pruning needs at least two dims, got sizes {list(t.shape)}")
    return t.detach().movedim(dim, 0).flatten(1)


class _Structured(BasePruningMethod):
    PRUNING_TYPE = "structured"

    def __init__(self, amount: float, dim: int = -1) -> None:
        self.amount, self.dim = _checked_amount(amount), dim

    @abstractmethod
    def _worth(self, slices: Tensor) -> Tensor: ...

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        slices = _slices(t, self.dim)
        if not (count := _count(self.amount, len(slices))):
            return default_mask
        pruned = self._worth(slices).topk(count, largest=False).indices
        return default_mask.to(t.dtype).index_fill(self.dim, pruned.to(t.device), 0)


class RandomStructured(_Structured):
    def _worth(self, slices: Tensor) -> Tensor:
        return trivet.rand(len(slices))


class LnStructured(_Structured):
    def __init__(self, amount: float, n: Any, dim: int = -1) -> None:
        super().__init__(amount, dim)
        self.n = n

    def _worth(self, slices: Tensor) -> Tensor:
        return slices.norm(self.n, 1)


class CustomFromMask(BasePruningMethod):
    PRUNING_TYPE = "global"

    def __init__(self, mask: Tensor) -> None:
        self.mask = mask

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        _check_sizes(self.mask, "the mask", default_mask)
        return default_mask * self.mask.to(default_mask.dtype)


def identity(module: Module, name: str) -> Any:
    Identity.apply(module, name)
    return module


def random_unstructured(module: Module, name: str, amount: float) -> Any:
    RandomUnstructured.apply(module, name, amount)
    return module


def l1_unstructured(
    module: Module, name: str, amount: float, importance_scores: Tensor | None = None
) -> Any:
    L1Unstructured.apply(module, name, amount, importance_scores=importance_scores)
    return module


def random_structured(module: Module, name: str, amount: float, dim: int) -> Any:
    RandomStructured.apply(module, name, amount, dim)
    return module


def ln_structured(
    module: Module, name: str, amount: float, n: Any, dim: int, importance_scores: Any = None
) -> Any:
    LnStructured.apply(module, name, amount, n, dim, importance_scores=importance_scores)
    return module


def custom_from_mask(module: Module, name: str, mask: Tensor) -> Any:
    CustomFromMask.apply(module, name, mask)
    return module


def global_unstructured(
    parameters: Iterable[tuple[Module, str]],
    pruning_method: type[BasePruningMethod],
    importance_scores: dict[tuple[Module, str], Tensor] | None = None,
    **kwargs: Any,
) -> None:
    """Prunes several tensors as if they were one."""
    if pruning_method.PRUNING_TYPE != "unstructured":
        raise TypeError(f"the method must be unstructured, got {pruning_method.PRUNING_TYPE}")
    tensors = {(module, name): getattr(module, name) for module, name in parameters}
    scores = [(importance_scores or {}).get(place, x).flatten() for place, x in tensors.items()]
    masks = [
        getattr(module, f"{name}_mask", trivet.ones_like(x)).flatten()
        for (module, name), x in tensors.items()
    ]
    method = pruning_method(**kwargs)
    method._tensor_name = "all"
    joint = PruningContainer(method).compute_mask(trivet.cat(scores), trivet.cat(masks))
    for (place, x), mask in zip(tensors.items(), joint.split([*map(len, masks)]), strict=True):
        custom_from_mask(*place, mask.view(x.shape))


def remove(module: Module, name: str) -> Any:
    """Makes the pruning permanent, and `name` a plain parameter again."""
    if (key := _hook_key(module, name)) is None:
        raise ValueError(f"'{name}' of {type(module).__name__} is not pruned")
    module._forward_pre_hooks.pop(key).remove(module)
    return module


def is_pruned(module: Module) -> bool:
    hooks = (hook for part in module.modules() for hook in part._forward_pre_hooks.values())
    return any(isinstance(hook, BasePruningMethod) for hook in hooks)
