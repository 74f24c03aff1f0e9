"""ONNX Runtime as the judge of what an ONNX file computes."""

import io

import numpy as np
import onnx
import onnxruntime
from oracle import TOLERANCE, flatten, to_numpy

import trivet


def run_with_runtime(file, *arrays):
    """`file` is a path or bytes, and must pass ONNX's own checks too."""
    onnx.checker.check_model(file, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])
    names = [declared.name for declared in session.get_inputs()]
    return session.run(None, dict(zip(names, map(np.asarray, arrays), strict=True)))


def run_with_trivet(file, *arrays):
    model = trivet.jit.load(io.BytesIO(file) if isinstance(file, bytes) else file)
    return as_arrays(model(*(trivet.from_numpy(np.array(x)) for x in arrays)))


def as_arrays(result):
    return [
        to_numpy(x) for x in flatten([*result.values()] if isinstance(result, dict) else result)
    ]


def exported(model, *tensors, **options):
    stream = io.BytesIO()
    trivet.onnx.export(model, tensors, stream, **options)
    return stream.getvalue()


def assert_same_arrays(got, want, where=""):
    assert [(x.dtype, x.shape) for x in got] == [(x.dtype, x.shape) for x in want], where
    for i, (actual, expected) in enumerate(zip(got, want, strict=True)):
        scale = np.abs(expected[np.isfinite(expected)].astype(float)).max(initial=1)
        limit = TOLERANCE.get(expected.dtype.name, 0) * scale
        np.testing.assert_allclose(actual, expected, rtol=0, atol=limit, err_msg=f"{where} [{i}]")


def assert_both_compute(file, arrays, want):
    assert_same_arrays(run_with_runtime(file, *arrays), want, "ONNX Runtime")
    assert_same_arrays(run_with_trivet(file, *arrays), want, "Trivet")
