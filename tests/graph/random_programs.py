"""Random programs that must give the same answer in PyTorch, in eager mode and in graph mode.

    python tests/graph/random_programs.py 20000      runs that many, from seed 0
    python tests/graph/random_programs.py 71 72      runs seed 71, and prints it if it fails

A program is grown a line at a time under PyTorch, so that each line suits the shapes so far.
"""

import functools
import math
import random
import re
import sys
import warnings

import numpy as np
import torch

import trivet

SIZES = [1, 2, 3, 4, 4, 6, 8]
DTYPES = ["float32"] * 5 + ["float64", "float16", "int64", "int8", "uint8", "bool"]
VIEWS = [
    "{a}.transpose(0, -1)",
    "{a}[1:]",
    "{a}[..., ::2]",
    "{a}[-1]",
    "{a}[:, :1]",
    "{a}.view(-1)",
    "{a}.reshape(2, -1)",
    "{a}.unsqueeze(0)",
    "{a}.expand(2, *{a}.shape)",
    "{a}.detach()",
    "{a}.chunk(2)[0]",
    "{a}.diagonal()",
    "{a}.flatten(1)",
    "{a}.movedim(1, -1)",
]
FUNCTIONS = [
    "{a} + {b}",
    "{a} * {b}",
    "{a} - 2 * {b}",
    "{a} * 3 + 1",
    "{a}.sin()",
    "{a}.tanh() * {b}",
    "{a}.sigmoid()",
    "({a} * 100).to(t.int8) if not {a}.is_floating_point() else {a}.double()",
    "{a}.float()",
    "{a}.half().float()",
    "{a}.clone()",
    "{a}.contiguous()",
    "{a}.sum(-1)",
    "({a} * {a}).mean()",
    "{a}.sum(0, keepdim=True)",
    "{a}.softmax(-1)",
    "{a}.cumsum(0)",
    "{a}.flip(0)",
    "t.cat([{a}, {b}])",
    "{a} @ {b}.transpose(0, -1)",
    "F.linear({a}, {b}).tanh()",
    "F.conv1d({a}, weight({a}, 3, {a}.shape[-2], 2))",
    "{a}[t.tensor([0, -1, 0])]",
    "t.where(t.arange({a}.shape[-1]) % 2 == 0, {a}, {b})",
    "{a} + t.rand({a}.shape)",
    "{a} if {a}.sum().item() > {threshold} else -{b}",
    "{a} * (t.randint(0, 3, {a}.shape) > 0)",
    "t.empty({a}.shape).uniform_() - {a}",
    "{a}.sin().square().sum(0)",
    "({a} - {a}.mean(-1, keepdim=True)) * {b}",
    "({a} + {b}).var(-1, correction=0)",
    "F.layer_norm({a} + t.rand({a}.shape), {a}.shape[-1:], eps=0.1) * {b}.tanh()",
]
# A product or a batch norm, and then maps that can join it. `weight` makes a new leaf.
LAYERS = [
    "{a} @ weight({a}, {a}.shape[-1], {a}.shape[-1])",
    "F.linear({a}, weight({a}, 5, {a}.shape[-1]), weight({a}, 5))",
    "F.conv2d({a}, weight({a}, {a}.shape[-3], {a}.shape[-3], 3, 3), padding=1)",
    "F.conv2d({a}, weight({a}, 3, {a}.shape[-3], 1, 1), weight({a}, 3), stride=2)",
    "F.conv_transpose2d({a}, weight({a}, {a}.shape[-3], 2, 1, 2))",
    "F.avg_pool2d({a} * 2, 2, 1, 1)",
    "norm({a}, training=True)",
    "norm({a}, training=False)",
    "norm(F.conv2d({a}, weight({a}, {a}.shape[1], {a}.shape[1], 1, 1)), training=False)",
    "norm(F.conv1d({a}, weight({a}, {a}.shape[1], {a}.shape[1], 1)), training=True)",
]
AFTER_LAYERS = [
    "{y}",
    "({y}).tanh_()",
    "({y}).add_({a}).sigmoid()",
    "F.gelu(({y}) * 0.5 + {b})",
    "F.silu({y}).mean(-1)",
    "({y}).flatten() * 2",
    "({y}).transpose(0, -1).double().sin()",
    "{a}.copy_({y})",
    "{a}.add_({y}, alpha=0.5)",
]
WRITES = [
    "{a}.add_({source})",
    "{a}.mul_({source})",
    "{a}.copy_({source})",
    "{a}.mul_(2).add_(1)",
    "{a}.tanh_()",
    "{a}.zero_()",
    "{a}[0] = {source}.sum()",
    "{a}[..., 1:] -= 1",
    "{a}.data.neg_()",
    "{a}.masked_fill_(t.rand({a}.shape) < 0.5, 1)",
    "{a}[t.tensor([-1])] = 1",
    "{a}.copy_(t.from_numpy(arrays[-1].copy()).sum()) if {a}.is_floating_point() else None",
    "arrays.append({a}.detach().numpy())",
    "arrays[-1][...] += 1",
    "arrays.pop()",
    "seen.append(t.from_numpy(arrays[-1]) * 1)",
]
CHANGES_A_VARIABLE = re.compile(r"^v\d+[.\[]|v\d+\.\w+_\(")
# The margin keeps rounding from deciding a branch, and the bound keeps errors from growing.
BRANCH_MARGIN, LARGEST = 0.5, 60
MOST_ELEMENTS = 100_000  # or a product of flattened tensors could take gigabytes


def new_namespace(module):
    module.default_generator.manual_seed(0)  # PyTorch's own manual_seed takes milliseconds
    functional, seen, weights = module.nn.functional, [], []

    def weight(like, *shape):
        # PyTorch's convolution of no channels loses its output channels too.
        if not 0 < math.prod(shape) <= MOST_ELEMENTS:
            raise ValueError
        values = (module.rand(shape) - 0.5) / shape[-1]
        weights.append(values.to(like.dtype).requires_grad_(like.requires_grad))
        return weights[-1]

    def norm(x, training):
        mean, variance = (module.rand(x.shape[1]).to(x.dtype) for _ in range(2))
        scale, shift = weight(x, x.shape[1]), weight(x, x.shape[1])
        seen.extend([mean, variance])
        return functional.batch_norm(x, mean, variance, scale, shift, training, eps=0.1)

    names = {"arrays": [], "seen": seen, "weights": weights, "weight": weight, "norm": norm}
    return {"t": module, "F": functional, **names}


def tensors_in(namespace):
    return {name: value for name, value in namespace.items() if name.startswith("v")}


@functools.lru_cache(maxsize=256)
def compiled(line):
    return compile(line, "<program>", "exec")


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.namespace = new_namespace(torch)
        self.lines = []
        self.checked = {}  # the version at which each tensor was last looked at
        self.count = 0

    def attempt(self, line):
        """Keeps the line if PyTorch runs it and the values stay small."""
        draws = torch.get_rng_state()
        lists = [(self.namespace[name], len(self.namespace[name])) for name in ("seen", "weights")]
        try:
            exec(compiled(line), self.namespace)
        except (RuntimeError, IndexError, TypeError, ValueError, ZeroDivisionError):
            if not CHANGES_A_VARIABLE.search(line):
                torch.set_rng_state(draws)
                for items, length in lists:
                    del items[length:]
                return
        else:
            if all(map(self.is_sound, [*tensors_in(self.namespace).values(), *lists[0][0]])):
                self.lines.append(line)
                return
        self.namespace = run(torch, self.lines)

    def is_sound(self, tensor):
        if self.checked.get(tensor) == tensor._version:
            return True
        self.checked[tensor] = tensor._version
        try:
            _ = tensor.grad_fn  # asking is what finds out that a view may no longer be used
        except RuntimeError:
            return False
        if tensor.numel() > MOST_ELEMENTS:
            return False
        return np.abs(tensor.detach().numpy()).max(initial=0) <= LARGEST

    def fresh_name(self):
        self.count += 1
        return f"v{self.count}"

    def new_tensor(self):
        shape = [self.random.choice(SIZES) for _ in range(self.random.randint(1, 4))]
        if len(shape) < 4 and self.random.random() < 0.1:
            shape[-1] = 700  # more than a tile
        dtype = self.random.choice(DTYPES)
        grad = ".requires_grad_()" if "float" in dtype and self.random.random() < 0.5 else ""
        low = 0 if dtype == "uint8" else -8
        return f"{self.fresh_name()} = (t.randint({low}, 9, {shape}) / 4).to(t.{dtype}){grad}"

    def next_line(self):
        tensors = tensors_in(self.namespace)
        choice = self.random.random()
        if len(tensors) < 2 or choice < 0.06:
            return self.new_tensor()
        recent = list(tensors)[-self.random.choice([1, 2, 4, 99]) :]
        a = self.random.choice(recent)
        alike = [name for name, x in tensors.items() if x.shape[-1:] == tensors[a].shape[-1:]]
        b = self.random.choice(alike)
        if math.prod(tensors[a].shape[:-1] + tensors[b].shape[:-1]) > MOST_ELEMENTS:
            return f"del {a}"
        if choice < 0.21:
            return f"{self.fresh_name()} = " + self.random.choice(VIEWS).format(a=a)
        if choice < 0.34 and tensors[a].is_floating_point():
            suited = [x for x in LAYERS if "2d" not in x or tensors[a].dim() > 2]
            layer = self.random.choice(suited).format(a=a)
            after = self.random.choice(AFTER_LAYERS[: -2 if 0 in tensors[a].stride() else None])
            return f"{self.fresh_name()} = " + after.format(y=layer, a=a, b=b)
        # On no elements PyTorch accepts dtypes that it otherwise refuses.
        if choice < 0.62 and all(
            tensors[x].numel() or tensors[x].is_floating_point() for x in (a, b)
        ):
            threshold = tensors[a].sum().item() + self.random.choice([-1, 1]) * BRANCH_MARGIN
            value = self.random.choice(FUNCTIONS).format(a=a, b=b, threshold=threshold)
            return f"{self.random.choice([a, self.fresh_name()])} = {value}"
        if choice < 0.84:
            return self.write(tensors[a], a, tensors[b], b)
        if choice < 0.92:
            return f"del {a}"
        leaves = [name for name, x in tensors.items() if x.is_leaf and x.requires_grad]
        grads = "".join(f"{name}.grad, " for name in leaves)
        return (
            f"{a}.sum().backward(retain_graph=True); "
            f"seen += [g.clone() for g in ({grads}*(w.grad for w in weights),) if g is not None]"
        )

    def write(self, target, a, source, b):
        # PyTorch leaves the result undefined where a source overlaps the target in part.
        shares = source.untyped_storage().data_ptr() == target.untyped_storage().data_ptr()
        line = self.random.choice(WRITES).format(a=a, source=f"{b}.clone()" if shares else b)
        # Rounding decides which integer a float becomes, and how often a repeated element is hit.
        is_lossy = source.is_floating_point() and not target.is_floating_point()
        return "pass" if is_lossy or 0 in target.stride() else line


def write_program(seed, length=40):
    writer = Writer(seed)
    for _ in range(length):
        writer.attempt(writer.next_line())
    return writer.lines


def run(module, lines):
    namespace = new_namespace(module)
    for line in lines:
        exec(compiled(line), namespace)
        # After a write to its base, PyTorch takes a view for a leaf until its history is asked for.
        if module is torch and CHANGES_A_VARIABLE.search(line):
            _ = [tensor.grad_fn for tensor in tensors_in(namespace).values()]
    return namespace


def observations(namespace):
    tensors = [*tensors_in(namespace).values(), *namespace["seen"]]
    return [(str(x.dtype).split(".")[-1], x.requires_grad, x.detach().numpy()) for x in tensors]


def assert_agree(got, want, tolerance, message):
    assert [item[:2] for item in got] == [item[:2] for item in want], message
    for (*_, actual), (*_, expected) in zip(got, want, strict=True):
        assert actual.shape == expected.shape, message
        if not np.array_equal(actual, expected):
            np.testing.assert_allclose(actual, expected, tolerance, tolerance, err_msg=message)


def check(seed):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        lines = write_program(seed)
        oracle = observations(run(torch, lines))
    text = "\n".join(lines)
    uses_half = "half" in text or "float16" in text
    eager = observations(run(trivet, lines))
    assert_agree(eager, oracle, 1e-1 if uses_half else 2e-4, f"seed {seed}, eager:\n{text}")
    for visit in ("first", "cached"):
        graph = observations(trivet.compile(run)(trivet, lines))
        message = f"seed {seed}, graph, {visit}:\n{text}"
        assert_agree(graph, eager, 4e-3 if uses_half else 2e-5, message)


if __name__ == "__main__":
    torch.set_num_threads(1)
    trivet.set_num_threads(1)
    failures, seeds = 0, range(*map(int, sys.argv[1:]))
    for done, seed in enumerate(seeds):
        if done and done % 500 == 0:
            print(f"{failures} of {done} failed so far", flush=True)
        try:
            check(seed)
        except Exception as error:
            failures += 1
            print(error if len(seeds) == 1 else f"seed {seed}: {error!r:.200}", flush=True)
    print(f"{failures} of {len(seeds)} failed")
    sys.exit(failures > 0)
