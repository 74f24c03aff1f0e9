"""Every op test's call has PyTorch's dtypes under CPU autocast."""

import warnings

import numpy as np
import torch
from oracle import SMALL, Framework, dtype_name, flatten, make_tensor

import trivet
from trivet.selftest.cases import all_cases

# docs/mixed-precision.md says how these differ.
DIFFERENT = "affine_grid( bilinear( block_diag( cov( inner( local_response_norm( lstm("


def result_dtypes(module, case, lowers_first):
    rng = np.random.default_rng(0)
    inputs = [make_tensor(module, spec.draw(rng, SMALL), spec.dtype) for spec in case.inputs]
    if lowers_first:
        inputs[0] = inputs[0].bfloat16()
    with warnings.catch_warnings(), module.autocast("cpu"):
        warnings.simplefilter("ignore")
        results = flatten(case.function(Framework(module), *inputs))
    return [dtype_name(x) for x in results if isinstance(x, module.Tensor)]


def test_dtypes_are_pytorchs():
    got, want, refused = {}, {}, 0
    for number, case in enumerate(all_cases()):
        if case.raises or not case.inputs or case.inputs[0].dtype != "float32":
            continue
        if any(name in str(case) for name in DIFFERENT.split()):
            continue
        for lowers_first in (False, True):
            key = number, str(case), lowers_first
            try:
                want[key] = result_dtypes(torch, case, lowers_first)
            except Exception:  # PyTorch lacks the op in bfloat16, or refuses mixed dtypes
                refused += 1
                continue
            got[key] = result_dtypes(trivet, case, lowers_first)
    assert len(want) > 10 * refused
    assert got == want
