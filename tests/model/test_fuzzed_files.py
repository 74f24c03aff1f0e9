"""Files of the kinds with which the fuzzers found faults."""

import io

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

import trivet


@pytest.mark.parametrize(("kind", "gates"), [("LSTM", 4), ("GRU", 3), ("RNN", 1)])
def test_a_declared_sequence_cannot_fill_the_memory(kind, gates):
    weights = np.ones((1, gates, 1), np.float32)
    settings = {"linear_before_reset": 1} if kind == "GRU" else {}
    graph = helper.make_graph(
        [helper.make_node(kind, ["x", "w", "w"], ["y"], hidden_size=1, **settings)],
        "net",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, [2**30, 1, 1])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(weights, "w")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)])
    with pytest.raises(RuntimeError, match=f"at most {2**20} steps, got {2**30}"):
        trivet.jit.load(io.BytesIO(model.SerializeToString()))
