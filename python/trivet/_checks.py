"""The assertions that libraries write so that PyTorch's compiler can follow them."""

from collections.abc import Callable

from ._tensor import Tensor

Message = Callable[[], object] | None


def _check_with(error_type: type[Exception], cond: bool, message: Message = None) -> None:
    if not isinstance(cond, bool):
        raise TypeError(f"cond must be a bool, got {type(cond)}")
    if not cond:
        raise error_type(str(message()) if message else "Expected cond to be True, but got False")


def _check(cond: bool, message: Message = None) -> None:
    _check_with(RuntimeError, cond, message)


def _check_tensor_all_with(
    error_type: type[Exception], cond: Tensor, message: Message = None
) -> None:
    _check_with(error_type, cond.is_meta or bool(cond.all()), message)


def _check_tensor_all(cond: Tensor, message: Message = None) -> None:
    _check_tensor_all_with(RuntimeError, cond, message)


def _assert_async(input: Tensor, assert_msg: str = "Assertion is failed") -> None:
    _check(bool(input), lambda: assert_msg)
