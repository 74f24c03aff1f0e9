"""An exported workload under ONNX Runtime or OpenVINO, in float32.

Each is imported only where it runs, so that the other's memory does not count. Both would report
their use to their makers unless told otherwise.
"""

import argparse
import os
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

from peers.serving import serve


def onnxruntime_step(model: Path, x: np.ndarray, threads: int) -> Callable[[], float]:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return lambda: session.run(None, {"x": x})[0].item()


def openvino_step(model: Path, x: np.ndarray, threads: int) -> Callable[[], float]:
    sys.modules["openvino_telemetry"] = None
    import openvino

    settings = {
        "INFERENCE_PRECISION_HINT": "f32",  # the default is bfloat16 where the processor has it
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
    }
    request = openvino.Core().compile_model(model, "CPU", settings).create_infer_request()
    request.set_input_tensor(openvino.Tensor(x, shared_memory=True))
    return lambda: request.infer(share_outputs=True)[0].item()


def main() -> None:
    runtimes = {"onnxruntime": onnxruntime_step, "openvino": openvino_step}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runtime", choices=runtimes)
    parser.add_argument("folder", type=Path, help="what export.py wrote")
    args = parser.parse_args()
    x = np.load(args.folder / "arrays.npz")["x"]
    threads = int(os.environ["OMP_NUM_THREADS"])
    serve(runtimes[args.runtime](args.folder / "model.onnx", x, threads))


if __name__ == "__main__":
    main()
