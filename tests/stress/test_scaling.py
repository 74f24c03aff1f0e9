"""Loops over the parts of a tensor have the right gradient, at a cost that is linear in the parts.

The cost is counted in bytes allocated. bench/stress.py has the times.
"""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from oracle import assert_same, check, floats, op

import trivet


def total(parts):
    return sum((part * (i + 1)).sin().sum() for i, part in enumerate(parts))


def each(read):
    return lambda t, x: total(read(t, x, i) for i in range(len(x)))


def written(write):
    def loop(t, x):
        out = x * 1
        for i in range(1, len(x)):
            write(t, out, x, i)
        return out

    return loop


def assign(t, out, x, i):
    out[i] = x[i].sin()


def recur(t, out, x, i):
    out[i] = out[i - 1] * 0.5 + x[i]


def add_to(t, out, x, i):
    out[i, 1:] += x[i - 1, :-1]


def put(t, out, x, i):
    out[t.tensor([i])] = x[i].sin()


# Each takes a matrix of any number of rows.
LOOPS = {
    "rows": each(lambda t, x, i: x[i]),
    "overlapping slices": each(lambda t, x, i: x[i : i + 2]),
    "elements": each(lambda t, x, i: x[i, i % 3]),
    "slices of slices": each(lambda t, x, i: x[:, 1:][None, i]),
    "columns of a transpose": each(lambda t, x, i: x.T[::2, i]),
    "parts of a reshape": each(lambda t, x, i: x.view(-1)[i : i + 5]),
    "strided": each(lambda t, x, i: x.as_strided((2,), (2,), x.storage_offset() + i)),
    "by a tensor": each(lambda t, x, i: x[t.tensor([i, 0, i])]),
    "by a tensor in a slice": each(lambda t, x, i: x[t.tensor([i, i]), 1:]),
    "index_select": each(lambda t, x, i: x.index_select(0, t.tensor([i]))),
    "embedding": each(lambda t, x, i: t.nn.functional.embedding(t.tensor([i, i]), x)),
    "beside the whole": lambda t, x: x.sum() + total(x[i] for i in range(len(x))) + x.sum(),
    "assigning rows": written(assign),
    "a recurrence in place": written(recur),
    "adding to rows": written(add_to),
    "assigning by a tensor": written(put),
    "iterating": lambda t, x: total(x),
    "split": lambda t, x: total(x.split(1)),
    "tensor_split": lambda t, x: total(x.tensor_split(len(x))),
    "cat": lambda t, x: t.cat([x[i] for i in range(len(x))]),
    "stack": lambda t, x: t.stack([x[i] for i in range(len(x))]),
}
# Strides cannot reach these parts, or reach some elements twice.
DETOURS = {
    "windows": each(lambda t, x, i: x[i:].unfold(1, 2, 1)),
    "parts of windows": each(lambda t, x, i: x.unfold(0, 3, 1)[: i + 1]),
    "a reshape of a transpose": lambda t, x: (
        total(x.view(-1)[i:7] for i in range(3)) + total([x.T @ x, x.T.sin()])
    ),
    "a diagonal": each(lambda t, x, i: x.diagonal(-i)),
    "empty slices": each(lambda t, x, i: x[i:2]),
    "complex": lambda t, x: (z := x * (1 + 2j))[0].abs() + z[1].real + z.imag[2] + z[1:][0].imag,
}


@pytest.mark.parametrize("name", LOOPS | DETOURS)
def test_derivatives_are_pytorchs(name, in_mode):
    in_mode(check)(op((LOOPS | DETOURS)[name], floats(5, 4)))


def bytes_of_backward(loop, rows, in_mode, second_order):
    x = trivet.ones(rows, 64, requires_grad=True)

    @in_mode
    def differentiate():
        loss = loop(trivet, x).square().sum()
        if second_order:
            loss = trivet.autograd.grad(loss, x, create_graph=True)[0].square().sum()
        loss.backward()

    with trivet.profiler.profile(profile_memory=True) as profiler:
        differentiate()
    return sum(max(change.bytes, 0) for change in profiler.events().memory)


@pytest.mark.parametrize(
    ("name", "second_order"),
    [*((name, False) for name in LOOPS), ("rows", True), ("by a tensor", True), ("cat", True)],
)
def test_four_times_the_rows_cost_four_times_as_much(name, second_order, in_mode):
    few, many = (bytes_of_backward(LOOPS[name], n, in_mode, second_order) for n in (25, 100))
    assert 0 < many < 5 * few


def test_whoever_watches_a_view_sees_its_gradient(in_mode):
    def gradients(t):
        x = t.arange(24.0).view(4, 6).requires_grad_()
        hooked, retained, asked, changed = x[1:], x.T, x[:, 2:], x[:3]
        seen = []
        hooked.register_hook(seen.append)
        retained.retain_grad()
        changed.grad_fn.register_hook(lambda results, _: (results[0] * 3,))
        loss = total([hooked[0], retained[1], asked[2], changed[1], x[0]]) * 100
        seen += t.autograd.grad(loss, asked, retain_graph=True)
        loss.backward()
        return [*seen, retained.grad, x.grad]

    for got, want in zip(in_mode(gradients)(trivet), gradients(torch), strict=True):
        assert_same(got, want)


@pytest.mark.parametrize("name", ["assigning rows", "assigning by a tensor"])
def test_a_gradient_that_the_program_holds_is_not_overwritten(name, in_mode):
    @in_mode
    def run():
        x, seed = trivet.ones(3, 2, requires_grad=True), trivet.ones(3, 2)
        trivet.autograd.backward(
            [x + 1, x[0], x[1], LOOPS[name](trivet, x)], [seed, *seed[:2], seed]
        )
        return seed

    assert run().tolist() == [[1, 1]] * 3


def test_a_padding_row_keeps_what_others_gave_it(in_mode):
    def gradient(t):
        weight, ids = t.ones(3, 2, requires_grad=True), t.tensor([0, 1, 1, 2])
        rows = [t.nn.functional.embedding(ids, weight, padding_idx=1) for _ in range(2)]
        total([weight[1], *rows, weight]).backward()
        return weight.grad

    assert_same(in_mode(gradient)(trivet), gradient(torch))


def test_a_tape_too_long_for_the_stack_is_walked_and_freed(in_mode):
    @in_mode
    def run():
        y = x = trivet.zeros((), requires_grad=True)
        for _ in range(100_000):
            y = y + x
        y.backward()
        return x.grad

    assert run().item() == 100_001


def test_a_chain_of_views_too_long_for_the_stack_is_traced():
    def program(x):
        view = whole = x.clone()
        for _ in range(20_000):
            view = view[:]
        view.add_(1)
        whole.mul_(3)
        return view + whole

    usual = threading.stack_size(1 << 19)
    with ThreadPoolExecutor(1) as pool:
        traced = pool.submit(trivet.jit.trace, program, trivet.ones(1), check_trace=False)
        threading.stack_size(usual)
    assert traced.result()(trivet.tensor([2.0])).tolist() == [18.0]


@pytest.mark.parametrize("read", [trivet.Tensor.tolist, repr])
def test_a_rank_too_high_for_the_stack_is_an_error(read):
    with pytest.raises(ValueError, match="got a tensor of 200000 dims"):
        read(trivet.zeros([1] * 200_000))
