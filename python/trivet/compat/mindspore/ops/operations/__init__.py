"""The primitives. Those here have no attributes, and are functions under another name."""

# ruff: noqa: F401, F403

from trivet import _lazy

from .. import _arrays, _creation, _gradients, _indexing, _layers, _math, _reductions, composite
from ..primitive import Primitive, PrimitiveWithCheck, PrimitiveWithInfer, _class_for, constexpr
from .array_ops import *
from .comm_ops import *
from .math_ops import *
from .nn_ops import *

# For each module, its functions as `Class` (the same name in lower case) or `Class=function`.
_FUNCTIONS = {
    _math: """Abs ACos Acosh Add Addcdiv Addcmul AddN
        Asin Asinh Atan Atan2 Atanh BitwiseAnd=bitwise_and
        BitwiseOr=bitwise_or BitwiseXor=bitwise_xor Ceil Cos Cosh Div Equal Erf Erfc Erfinv Exp
        Expm1 Floor FloorDiv=floor_div FloorMod=floor_mod Greater GreaterEqual=ge Inv Invert
        IsFinite IsInf IsNan Lerp Less LessEqual=le Log Log1p LogicalAnd=logical_and
        LogicalNot=logical_not LogicalOr=logical_or LogicalXor=logical_xor MatrixInverse=inverse
        Maximum Minimum Mod=fmod Mul Neg NotEqual=ne Pow RealDiv=div Reciprocal Rint=round Round
        Rsqrt Sigmoid Sign Sin Sinh Sqrt Square Sub Tan Tanh TensorAdd=add Trunc Xdivy Xlogy""",
    _arrays: """Cast Diag DType DynamicShape=dyn_shape ExpandDims=expand_dims Flatten Identity Rank
        Reshape Shape Size TensorShape=dyn_shape Tile Transpose""",
    _creation: """Eye Fill LinSpace Ones OnesLike=ones_like Range ScalarToTensor=scalar_to_tensor
        TupleToArray=tuple_to_array Zeros ZerosLike=zeros_like""",
    _indexing: """Assign AssignAdd=assign_add AssignSub=assign_sub GatherD=gather_elements
        GatherNd=gather_nd MaskedFill=masked_fill MaskedSelect=masked_select NonZero
        ScatterAdd=scatter_add ScatterNd=scatter_nd ScatterNdAdd=scatter_nd_add
        ScatterNdUpdate=scatter_nd_update ScatterSub=scatter_sub ScatterUpdate=scatter_update Select
        Slice TensorScatterAdd=tensor_scatter_add TensorScatterSub=tensor_scatter_sub
        TensorScatterUpdate=tensor_scatter_update UnsortedSegmentSum=unsorted_segment_sum
        UnsortedSegmentMax=unsorted_segment_max UnsortedSegmentMin=unsorted_segment_min""",
    _layers: """Dense FastGeLU=fast_gelu HSigmoid=hardsigmoid HSwish=hardswish Mish PReLU ReLU ReLU6
        SeLU SiLU Softplus Softsign""",
    _reductions: "Unique",
    _gradients: "StopGradient=stop_gradient",
    composite: "Depend Partial",
}

globals().update(
    (name, _class_for(name, getattr(module, function or name.lower())))
    for module, entries in _FUNCTIONS.items()
    for name, _, function in (entry.partition("=") for entry in entries.split())
)

__getattr__ = _lazy.importer(__name__, {})
