"""The calls that all ranks of a group make together."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable, Sequence
from datetime import timedelta
from enum import Enum
from typing import Any, TypeVar

from .. import _C
from .._tensor import Tensor
from ._groups import ProcessGroup, is_outsider, member, mpi, resolve
from ._work import Work, array_of, bytes_of, contents, host_buffer, on_host, plain, write_back

Group = ProcessGroup | None
Function = TypeVar("Function", bound=Callable[..., Any])


class ReduceOp(Enum):
    SUM, AVG, PRODUCT, MIN, MAX, BAND, BOR, BXOR = range(8)


_IN_MPI = {"AVG": "SUM", "PRODUCT": "PROD"}
_FOR_BOOLS = {"SUM": "MAX", "PRODUCT": "MIN"}
# MPI computes in neither halves nor bools.
_COMPUTED_IN = {_C.float16: _C.float32, _C.bfloat16: _C.float32, _C.bool: _C.uint8}


def members_only(function: Function) -> Function:
    """As in PyTorch, a rank outside the group gets a warning and nothing else."""
    position = function.__code__.co_varnames.index("group")

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if not is_outsider(args[position] if len(args) > position else kwargs.get("group")):
            return function(*args, **kwargs)
        warnings.warn(f"{function.__name__}: this rank is not in the group", stacklevel=2)
        return None

    return call  # type: ignore[return-value]


def _run(
    group: ProcessGroup,
    description: str,
    start: Callable[[Any], Any] | None,
    finish: Callable[[], Any],
    outputs: Sequence[Tensor],
    async_op: bool,
    timeout: timedelta | None = None,
) -> Any:
    seconds = timeout.total_seconds() if timeout else None
    task = group._channel.collective(description, start, seconds) if group._channel else None
    work = Work(group, task, finish, outputs)
    if async_op:
        return work
    work.wait()
    return None


def _operation(op: ReduceOp, dtype: _C.dtype) -> str:
    """Its name in MPI."""
    if not isinstance(op, ReduceOp):
        raise TypeError(f"op must be a ReduceOp, got {op!r}")
    is_inexact = dtype.is_floating_point or dtype.is_complex
    if (
        (op is ReduceOp.AVG and not is_inexact)
        or (op in (ReduceOp.BAND, ReduceOp.BOR, ReduceOp.BXOR) and is_inexact)
        or (op in (ReduceOp.MIN, ReduceOp.MAX) and dtype.is_complex)
    ):
        raise ValueError(f"ReduceOp.{op.name} is not defined for {dtype}")
    return (_FOR_BOOLS if dtype == _C.bool else _IN_MPI).get(op.name, op.name)


def reducible(tensors: Sequence[Tensor]) -> Tensor:
    return on_host(tensors, _COMPUTED_IN.get(plain(tensors[0]).dtype))


def start_sum(row: Tensor, description: str, group: ProcessGroup) -> Work:
    """In place, in a row that `reducible` has made."""
    array = array_of(row)
    return _run(group, description, lambda c: c.Iallreduce(mpi().IN_PLACE, array), tuple, (), True)


def _reduce(
    name: str,
    inputs: Sequence[Tensor],
    op: ReduceOp,
    group: ProcessGroup,
    output: Tensor | None,
    part: int,
    async_op: bool,
) -> Any:
    """Every rank gets all of the result, and keeps that of `inputs[part]` if it has an output."""
    description, operation = contents(inputs), _operation(op, plain(inputs[0]).dtype)
    row = reducible(inputs)
    array = array_of(row)

    def finish() -> None:
        if output is not None:
            result = row.split([each.numel() for each in inputs])[part]
            write_back(result / group.size() if op is ReduceOp.AVG else result, [output])

    def start(communicator: Any) -> Any:
        return communicator.Iallreduce(mpi().IN_PLACE, array, getattr(mpi(), operation))

    outputs = [] if output is None else [output]
    return _run(group, f"{name} ({op.name}) of {description}", start, finish, outputs, async_op)


def _one_for_each_rank(name: str, tensors: Any, group: ProcessGroup, own: Tensor) -> list[Tensor]:
    if not isinstance(tensors, (list, tuple)) or len(tensors) != group.size():
        got = len(tensors) if isinstance(tensors, (list, tuple)) else type(tensors).__name__
        raise ValueError(f"{name}: expected a list with {group.size()} tensors, got {got}")
    if contents([tensors[group.rank()]]) != contents([own]):
        raise ValueError(
            f"{name}: this rank's tensor has {contents([own])}, but its place in the list has "
            f"{contents([tensors[group.rank()]])}"
        )
    return list(tensors)


def _in_shares(name: str, whole: Tensor, share: Tensor, group: ProcessGroup) -> None:
    if plain(whole).dtype != plain(share).dtype or whole.numel() != share.numel() * group.size():
        raise ValueError(
            f"{name}: {contents([whole])} are not {group.size()} times {contents([share])}"
        )


def _byte_counts(tensors: Sequence[Tensor]) -> list[int]:
    return [tensor.numel() * tensor.dtype.itemsize for tensor in tensors]


def _move(
    group: ProcessGroup,
    description: str,
    inputs: Sequence[Tensor],
    outputs: Sequence[Tensor],
    start: Callable[[Any, Any, Any], Any],
    async_op: bool,
) -> Any:
    """`start` takes the communicator, and the bytes of the inputs and of the outputs."""
    dtype = plain([*inputs, *outputs][0]).dtype
    source = on_host(inputs) if inputs else host_buffer(0, dtype)
    result = host_buffer(sum(x.numel() for x in outputs), dtype) if group._channel else source
    buffers = bytes_of(source), bytes_of(result)

    def finish() -> None:
        if outputs:
            write_back(result, outputs)

    return _run(group, description, lambda c: start(c, *buffers), finish, outputs, async_op)


@members_only
def all_reduce(
    tensor: Tensor, op: ReduceOp = ReduceOp.SUM, group: Group = None, async_op: bool = False
) -> Any:
    return _reduce("all_reduce", [tensor], op, resolve(group), tensor, 0, async_op)


@members_only
def reduce(
    tensor: Tensor,
    dst: int | None = None,
    op: ReduceOp = ReduceOp.SUM,
    group: Group = None,
    async_op: bool = False,
    group_dst: int | None = None,
) -> Any:
    group = resolve(group)
    root = member(group, dst, group_dst)
    output = tensor if group.rank() == root else None
    return _reduce(f"reduce to rank {group._ranks[root]}", [tensor], op, group, output, 0, async_op)


@members_only
def reduce_scatter(
    output: Tensor,
    input_list: Sequence[Tensor],
    op: ReduceOp = ReduceOp.SUM,
    group: Group = None,
    async_op: bool = False,
) -> Any:
    group = resolve(group)
    inputs = _one_for_each_rank("reduce_scatter", input_list, group, output)
    return _reduce("reduce_scatter", inputs, op, group, output, group.rank(), async_op)


@members_only
def reduce_scatter_tensor(
    output: Tensor,
    input: Tensor,
    op: ReduceOp = ReduceOp.SUM,
    group: Group = None,
    async_op: bool = False,
) -> Any:
    group = resolve(group)
    _in_shares("reduce_scatter_tensor", input, output, group)
    shares = list(plain(input).reshape(group.size(), output.numel()).unbind())
    return reduce_scatter(output, shares, op, group, async_op)


def broadcast_together(
    name: str, tensors: Sequence[Tensor], root: int, group: ProcessGroup, async_op: bool = False
) -> Any:
    """One call for tensors of one dtype and device. `root` counts within the group."""
    is_root = group.rank() == root
    description = f"{name} from rank {group._ranks[root]} of {contents(tensors)}"
    inputs, outputs = (tensors, []) if is_root else ([], tensors)

    def start(communicator: Any, source: Any, result: Any) -> Any:
        return communicator.Ibcast(source if is_root else result, root)

    return _move(group, description, inputs, outputs, start, async_op)


@members_only
def broadcast(
    tensor: Tensor,
    src: int | None = None,
    group: Group = None,
    async_op: bool = False,
    group_src: int | None = None,
) -> Any:
    group = resolve(group)
    return broadcast_together("broadcast", [tensor], member(group, src, group_src), group, async_op)


@members_only
def all_gather(
    tensor_list: Sequence[Tensor], tensor: Tensor, group: Group = None, async_op: bool = False
) -> Any:
    """The ranks' tensors may differ in size."""
    group = resolve(group)
    outputs = _one_for_each_rank("all_gather", tensor_list, group, tensor)
    description, counts = f"all_gather of {contents(outputs)}", _byte_counts(outputs)

    def start(communicator: Any, source: Any, result: Any) -> Any:
        return communicator.Iallgatherv(source, [result, counts])

    return _move(group, description, [tensor], outputs, start, async_op)


@members_only
def all_gather_into_tensor(
    output_tensor: Tensor, input_tensor: Tensor, group: Group = None, async_op: bool = False
) -> Any:
    group = resolve(group)
    _in_shares("all_gather_into_tensor", output_tensor, input_tensor, group)

    def start(communicator: Any, source: Any, result: Any) -> Any:
        return communicator.Iallgather(source, result)

    description = f"all_gather_into_tensor of {contents([input_tensor])}"
    return _move(group, description, [input_tensor], [output_tensor], start, async_op)


def _list_at_root(
    name: str, tensors: Any, own: Tensor, root: int, group: ProcessGroup
) -> list[Tensor]:
    if group.rank() != root:
        if tensors:
            raise ValueError(f"{name}: only rank {group._ranks[root]} may give the list")
        return []
    tensors = _one_for_each_rank(name, tensors, group, own)
    if contents(tensors) != contents([own]):
        raise ValueError(f"{name}: the tensors must be equally large, got {contents(tensors)}")
    return list(tensors)


@members_only
def gather(
    tensor: Tensor,
    gather_list: Sequence[Tensor] | None = None,
    dst: int | None = None,
    group: Group = None,
    async_op: bool = False,
    group_dst: int | None = None,
) -> Any:
    group = resolve(group)
    root = member(group, 0 if dst is group_dst is None else dst, group_dst)
    outputs = _list_at_root("gather", gather_list, tensor, root, group)

    def start(communicator: Any, source: Any, result: Any) -> Any:
        return communicator.Igather(source, result if outputs else None, root)

    description = f"gather to rank {group._ranks[root]} of {contents([tensor])}"
    return _move(group, description, [tensor], outputs, start, async_op)


@members_only
def scatter(
    tensor: Tensor,
    scatter_list: Sequence[Tensor] | None = None,
    src: int | None = None,
    group: Group = None,
    async_op: bool = False,
    group_src: int | None = None,
) -> Any:
    group = resolve(group)
    root = member(group, 0 if src is group_src is None else src, group_src)
    inputs = _list_at_root("scatter", scatter_list, tensor, root, group)

    def start(communicator: Any, source: Any, result: Any) -> Any:
        return communicator.Iscatter(source if inputs else None, result, root)

    description = f"scatter from rank {group._ranks[root]} of {contents([tensor])}"
    return _move(group, description, inputs, [tensor], start, async_op)


def _exchange(
    inputs: Sequence[Tensor],
    outputs: Sequence[Tensor],
    counts: list[list[int]],
    group: ProcessGroup,
    async_op: bool,
) -> Any:
    """`counts` has the elements for each rank, and those from each. No rank knows all of them, so
    they are gathered and compared first."""
    size, dtype = group.size(), contents([*inputs, *outputs]).rpartition(" ")[2]
    if any(len(each) != size for each in counts):
        raise ValueError(f"all_to_all: expected {size} parts, got {list(map(len, counts))}")
    own, table = _C.tensor(counts, device="cpu"), host_buffer(2 * size * size, _C.int64)
    _move(group, f"all_to_all of {dtype}", [own], [table], lambda c, *x: c.Iallgather(*x), False)
    sent, expected = table.view(size, 2, size).unbind(1)
    for sender, receiver in (sent != expected.t()).nonzero().tolist():
        raise ValueError(
            f"all_to_all: rank {group._ranks[sender]} sends {int(sent[sender, receiver])} elements "
            f"to rank {group._ranks[receiver]}, which expects {int(expected[receiver, sender])}"
        )
    sizes = [[count * inputs[0].dtype.itemsize for count in each] for each in counts]

    def start(communicator: Any, source: Any, result: Any) -> Any:
        return communicator.Ialltoallv([source, sizes[0]], [result, sizes[1]])

    return _move(group, f"all_to_all of {dtype}", inputs, outputs, start, async_op)


@members_only
def all_to_all(
    output_tensor_list: Sequence[Tensor],
    input_tensor_list: Sequence[Tensor],
    group: Group = None,
    async_op: bool = False,
) -> Any:
    counts = [[x.numel() for x in each] for each in (input_tensor_list, output_tensor_list)]
    return _exchange(input_tensor_list, output_tensor_list, counts, resolve(group), async_op)


@members_only
def all_to_all_single(
    output: Tensor,
    input: Tensor,
    output_split_sizes: Sequence[int] | None = None,
    input_split_sizes: Sequence[int] | None = None,
    group: Group = None,
    async_op: bool = False,
) -> Any:
    group = resolve(group)

    def counts_of(tensor: Tensor, rows: Sequence[int] | None) -> list[int]:
        rows = rows or [len(tensor) // group.size()] * group.size()
        return [part.numel() for part in plain(tensor).split(list(rows))]

    counts = [counts_of(input, input_split_sizes), counts_of(output, output_split_sizes)]
    return _exchange([input], [output], counts, group, async_op)


@members_only
def barrier(
    group: Group = None,
    async_op: bool = False,
    device_ids: Any = None,
    timeout: timedelta | None = None,
) -> Any:
    return _run(resolve(group), "barrier", None, tuple, (), async_op, timeout)


@members_only
def monitored_barrier(
    group: Group = None, timeout: timedelta | None = None, wait_all_ranks: bool = False
) -> None:
    barrier(group, timeout=timeout)
