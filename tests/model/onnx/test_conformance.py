"""The ONNX package's own cases for each operator. Trivet gives their outputs, or says it cannot."""

import copy
import re

import numpy as np
import pytest
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases
from onnx_oracle import run_with_trivet

DTYPES = {np.dtype(code).name for code in "?bBhHiIqQefd"}
# These expect NumPy's random numbers, or a chain of float16 nodes to round only at its end.
UNFAIR = re.compile("random|bernoulli|training_dropout|(fp16|float16).*expanded")
# A newer ONNX may raise this; a fall means that something which was read is now refused.
LEAST_PASSING = 1440


def with_fixed_settings(model, inputs):
    """The cases feed settings such as axes as inputs, where real models have constants."""
    model = copy.deepcopy(model)
    fed = inputs[:1]
    for declared, array in zip(model.graph.input[1:], inputs[1:], strict=True):
        if array.ndim <= 1:
            model.graph.initializer.append(numpy_helper.from_array(array, declared.name))
        else:
            fed.append(array)
    return model.SerializeToString(), fed


def check(case):
    inputs, expected = ([np.asarray(x) for x in arrays] for arrays in case.data_sets[0])
    file, fed = with_fixed_settings(case.model, inputs)
    for got, want in zip(run_with_trivet(file, *fed), expected, strict=True):
        assert (got.dtype, got.shape) == (want.dtype, want.shape)
        np.testing.assert_allclose(got, want, case.rtol, max(case.atol, 1e-6))


def has_numpy_types(case):
    arrays = [x for side in case.data_sets[0] for x in side]
    return all(isinstance(x, np.ndarray | np.generic) and x.dtype.name in DTYPES for x in arrays)


@pytest.mark.filterwarnings("ignore")
def test_operator_cases():
    passed, wrong = 0, {}
    for case in collect_testcases(None):
        if UNFAIR.search(case.name) or not has_numpy_types(case):
            continue
        try:
            check(case)
            passed += 1
        except NotImplementedError:
            continue
        except Exception as error:
            wrong[case.name] = str(error)[:300]
    assert wrong == {}
    assert passed >= LEAST_PASSING
