"""What the replays of PyTorch's own test databases share: arguments, answers and known gaps."""

import os
import warnings
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import torch
from oracle import TOLERANCE, dtype_name, to_numpy

import trivet

IS_LONG = bool(os.environ.get("TRIVET_LONG_TESTS"))
WIDER = {"bfloat16": "float64", "float32": "float64", "complex64": "complex128"}
# PyTorch holds its own float64 results to this.
TOLERANCES = TOLERANCE | {"float64": 1e-7, "complex128": 1e-7}


@contextmanager
def importing_a_database():
    """The import forbids any later change to `torch.backends`, which other tests may make."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield
    vars(torch.backends.m)["__allow_nonbracketed_mutation_flag"] = True


def spread_subset(items, count):
    """At most `count` items, the same on every run, or all of them in a long run."""
    items = list(items)
    if IS_LONG or len(items) <= count:
        return items
    return [items[(2 * i + 1) * len(items) // (2 * count)] for i in range(count)]


class Carrier:
    """Copies PyTorch's arguments into `module`, which is either framework.

    Tensors keep their strides and offsets, and those that share memory still do. `leaves` lists the
    copies that require a gradient. `dtypes` maps the names of dtypes to those that replace them.
    """

    def __init__(self, module, dtypes=None):
        self.module = module
        self.dtypes = dtypes or {}
        self.leaves = []
        self._storages = {}
        self._tensors = {}

    def __call__(self, value):
        if isinstance(value, torch.Tensor):
            if id(value) not in self._tensors:
                self._tensors[id(value)] = value, self._tensor(value)
            return self._tensors[id(value)][1]
        if isinstance(value, (torch.dtype, torch.memory_format, torch.layout)):
            name = str(value).removeprefix("torch.")
            return getattr(self.module, self.dtypes.get(name, name))
        if isinstance(value, torch.device):
            return self.module.device(str(value))
        if isinstance(value, torch.Size):
            return self.module.Size(value)
        if isinstance(value, torch.nn.PairwiseDistance):
            return self.module.nn.PairwiseDistance(value.norm, value.eps, value.keepdim)
        if isinstance(value, dict):
            return {key: self(item) for key, item in value.items()}
        if isinstance(value, (list, tuple)):
            return (list if isinstance(value, list) else tuple)(self(item) for item in value)
        return value

    def _tensor(self, value):
        plain = value.detach().resolve_conj().resolve_neg()
        key = plain.untyped_storage()._cdata, plain.dtype
        if key not in self._storages:
            self._storages[key] = plain, self._elements(plain)
        elements = self._storages[key][1]
        tensor = elements.as_strided(plain.shape, plain.stride(), plain.storage_offset()).detach()
        if value.requires_grad:
            self.leaves.append(tensor.requires_grad_())
        return tensor

    def _elements(self, plain):
        length = plain.untyped_storage().nbytes() // plain.element_size()
        whole = plain.as_strided([length], [1], 0)
        array = (whole.float() if plain.dtype == torch.bfloat16 else whole).numpy()
        # A copy, since graph mode records no call on memory that NumPy shares.
        return self.module.from_numpy(array).to(self(plain.dtype), copy=True)


def to_trivet(value):
    return Carrier(trivet)(value)


def weights_like(module, output):
    """A gradient for `output` that is not uniform, and is exact in every floating dtype."""
    steps = np.arange(output.numel()).reshape(tuple(output.shape))
    values = np.round(32 * np.cos(steps)) / 32
    if output.is_complex():
        values = values + 1j * np.round(32 * np.sin(steps + 1)) / 32
    return module.from_numpy(np.asarray(values)).to(output.dtype, copy=True)


def description(value):
    if hasattr(value, "untyped_storage"):
        return dtype_name(value), tuple(value.shape)
    return type(value).__name__


def distance(got, want):
    """The largest difference, relative to the largest magnitude. Equal NaNs are no difference."""
    got, want = to_numpy(got), to_numpy(want)
    is_finite = np.isfinite(want)
    if want.dtype.kind == "c":
        agree = not np.isfinite(got[~is_finite]).any()
    else:
        agree = np.array_equal(got[~is_finite], want[~is_finite], equal_nan=True)
    worst = np.abs(got[is_finite] - want[is_finite]).max(initial=0)
    if not agree or np.isnan(worst):
        return np.inf
    return worst / np.abs(want[is_finite]).max(initial=1)


def worst_pair(got, want):
    with np.errstate(all="ignore"):
        is_same = np.isclose(got, want, rtol=0, atol=0, equal_nan=True)
        at = np.unravel_index(np.where(is_same, 0, np.abs(got - want)).argmax(), got.shape)
    return f"{got[at]} at {list(map(int, at))} of {list(got.shape)}, expected {want[at]}"


def assert_close(got, want, exact):
    """Where PyTorch's rounding errors are above the tolerance, Trivet's may be of their size."""
    if not isinstance(want, torch.Tensor):
        assert got == (pytest.approx(want) if isinstance(want, (float, complex)) else want)
    elif dtype_name(want) not in TOLERANCES:
        np.testing.assert_array_equal(to_numpy(got), to_numpy(want))
    elif distance(got, want) > (tolerance := TOLERANCES[dtype_name(want)]):
        truth = exact()
        allowed = tolerance + 4 * np.nan_to_num(distance(want, truth), posinf=0)
        assert distance(got, truth) <= allowed, worst_pair(to_numpy(got), to_numpy(want))


def assert_refused_alike(call):
    """`call` takes a framework. Trivet must raise the class that PyTorch does, or a subclass."""
    with pytest.raises(Exception) as expected:
        call(torch)
    try:
        call(trivet)
    except Exception as error:
        if expected.type.__name__ in (cls.__name__ for cls in type(error).__mro__):
            return
        raise AssertionError(f"expected {expected.value!r}, got {error!r}") from error
    raise AssertionError(f"expected {expected.value!r}")


class Gaps:
    """The cases that are known to fail. The list can only shrink: one that passes is an error.

    In the file each reason starts at the margin, and its cases follow, indented. A line holds the
    name of an entry and then each form of it that fails:

        Sparse tensors are out of scope.
            to_sparse float32 int64
    """

    def __init__(self, path):
        self.path = Path(path)
        self.reasons = {}
        reason, is_new = "", True
        for line in filter(str.strip, self.path.read_text().splitlines()):
            if not line[0].isspace():
                reason, is_new = line if is_new else f"{reason} {line}", False
                continue
            entry, *forms = line.split()
            assert reason and forms, f"{self.path.name}: {entry} needs a reason and a form"
            self.reasons |= {(entry, form): reason for form in forms}
            is_new = True

    def __contains__(self, case):
        return case in self.reasons

    @contextmanager
    def expecting(self, entry, form):
        """Around one case. A listed one should run all of its samples, since any may be the gap."""
        if (entry, form) not in self:
            yield
            return
        try:
            yield
        except (Exception, pytest.fail.Exception):
            pytest.xfail(self.reasons[entry, form])
        pytest.fail(f"'{entry} {form}' passes now: take it out of {self.path.name}")

    def assert_all_among(self, cases):
        """`cases` has every (entry, form) that is run."""
        assert sorted(self.reasons.keys() - set(cases)) == []
