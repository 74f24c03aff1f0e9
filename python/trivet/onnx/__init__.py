"""Writes models as ONNX files. `jit.load` reads them."""

from ._export import OperatorExportTypes, TrainingMode, export, is_in_onnx_export
from ._program import ONNXProgram

__all__ = ["ONNXProgram", "OperatorExportTypes", "TrainingMode", "export", "is_in_onnx_export"]
