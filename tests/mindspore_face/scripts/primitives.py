"""The primitives of mindspore.ops."""

# ruff: noqa: F401

import mindspore as ms
import mindspore.ops.composite as C
import mindspore.ops.functional as F
import numpy as np
from mindspore import Parameter, Tensor, ops
from mindspore.ops import operations as P
from reporting import after, kind, positive, report
from reporting import floats as f
from reporting import ints as i
from reporting import with_grad as g


def normalized(is_training):
    statistics = Parameter(f(2), name="mean"), Parameter(positive(2), name="variance")
    primitive = P.BatchNorm(is_training, momentum=0.3)
    return primitive(f(3, 2, 2, 1), Parameter(f(2)), Parameter(f(2)), *statistics)[0], statistics


CASES = """
P.Add()(f(2), 1), P.Sub()(f(2), f(2)), P.Mul()(f(2), 2), P.RealDiv()(f(2), f(2)), P.Div()(f(2), 2)
P.Pow()(f(2), 2), P.Neg()(f(2)), P.Sqrt()(positive(2)), P.Square()(f(2)), P.Exp()(f(2))
P.Maximum()(f(2), 0.0), P.Equal()(i(3), 1), P.Greater()(f(2), 0), P.FloorDiv()(i(2), 2)
P.SquaredDifference()(f(2), f(2)), P.DivNoNan()(f(2), Tensor([0.0, 2])), P.AddN()((f(2), f(2)))
P.Mod()(i(3, low=-5), 3), P.FloorMod()(i(3, low=-5), 3), P.LogicalOr()(f(2) > 0, f(2) > 0)
P.ReLU()(f(3)), P.ReLU6()(f(3) * 5), P.GeLU()(f(3)), P.HSwish()(f(3)), P.HSigmoid()(f(3))
P.Sigmoid()(f(2)), P.Tanh()(f(2)), P.Elu()(f(3)), P.SeLU()(f(3)), P.Softplus()(f(2))
P.Softmax()(f(2, 2)), P.Softmax(axis=0)(f(2, 2)), P.LogSoftmax(1)(f(2, 2)), P.PReLU()(f(2, 2), f(2))
g(P.ReduceMean(keep_dims=True), f(1, 2, 2, 2), (2, 3)), P.ReduceMean()(f(2, 2)), P.ReduceSum()(i(3))
g(P.ReduceSum(), f(2, 3), 1), P.ReduceMax(True)(f(2, 3), -1), P.ReduceMin()(f(2, 3), ())
P.ReduceProd()(f(2, 2), 0), P.ReduceAll()(f(2, 2) > 0, 1), P.ReduceAny(keep_dims=True)(f(2, 2) > 0)
P.Argmax()(f(2, 3)), P.Argmax(0, ms.int64)(f(2, 3)), P.Argmin()(f(2, 3)), P.ArgMaxWithValue(1)(f(2, 3))
P.CumSum()(f(3), 0), P.CumSum(True, True)(f(3), 0), P.CumProd(exclusive=True)(f(3), 0)
g(P.MatMul(transpose_b=True), f(2, 3), f(2, 3)), P.BatchMatMul(True)(f(2, 3, 1), f(2, 3, 2))
P.Cast()(f(2), ms.int32), P.Shape()(f(2, 3)), str(P.DType()(f(1))), P.Size()(f(2, 3)), P.Rank()(f(2))
P.TensorShape()(f(2, 3)), P.Reshape()(f(2, 2), (-1,)), P.Transpose()(f(2, 3), (1, 0)), P.Identity()(f(1))
P.Flatten()(f(2, 1, 2)), P.ExpandDims()(f(2), 0), P.Squeeze()(f(1, 2, 1)), P.Squeeze(2)(f(1, 2, 1))
P.Concat(1)((f(1, 2), f(1, 1))), P.Stack(axis=1)([f(2), f(2)]), P.Unstack()(f(2, 2)), P.Split(1, 2)(f(1, 4))
P.Tile()(f(2), (2,)), P.BroadcastTo((2, 2))(f(2)), P.ReverseV2([0])(f(3)), P.Tril()(f(2, 2))
P.Slice()(f(4), (1,), (2,)), P.StridedSlice()(f(2, 3), (0, 0), (2, 3), (1, 2)), P.Select()(f(2) > 0, f(2), f(2))
P.Gather()(f(3, 2), i(2, high=3), 0), P.GatherD()(f(2, 2), 1, i(2, 1, high=2)), P.GatherNd()(f(2, 2), i(1, 2, high=2))
P.Pad(((1, 0), (0, 1)))(f(1, 2)), P.MirrorPad("SYMMETRIC")(f(1, 3), Tensor([[0, 0], [2, 1]]))
P.OneHot()(i(2, high=3), 3, Tensor(1.0), Tensor(0.0)), P.Fill()(ms.float32, (2,), 1), P.Eye()(2, 2, ms.int32)
P.Zeros()((2,), ms.float32), P.Ones()((1,), ms.int32), P.ZerosLike()(f(2)), P.OnesLike()(i(2))
P.TopK()(f(2, 3), 2), P.Sort(0, True)(f(3)), P.ScalarToTensor()(1, ms.float32), P.Range()(0, 4, 2)
after(P.Assign(), f(3, 2)), after(P.AssignAdd(), f(3, 2)), after(P.ScatterNdUpdate(), Tensor([[1, 1]]), f(1))
g(P.Conv2D(2, 3, pad_mode="same", stride=2), f(1, 2, 4, 5), f(2, 2, 3, 3)), P.BiasAdd()(f(2, 2), f(2))
P.Conv2D(1, 2, pad_mode="pad", pad=(0, 1, 2, 0))(f(1, 1, 3, 3), f(1, 1, 2, 2))
g(P.MaxPool(3, 2, "same"), f(1, 1, 4, 5)), P.MaxPool(kernel_size=2, strides=2)(f(1, 1, 4, 5))
g(P.AvgPool(3, 2, "same"), f(1, 1, 4, 5)), P.AvgPool(2, 2)(f(1, 1, 4, 5))
P.AdaptiveAvgPool2D(1)(f(1, 2, 2, 2)), P.L2Normalize(1)(f(2, 3)), P.L2Loss()(f(3))
g(P.LayerNorm(1, 1), f(2, 3), f(3), f(3)), P.LayerNorm(1, 2)(f(1, 2, 2), f(2), f(2))[0]
normalized(False), normalized(True)
P.ResizeNearestNeighbor((3, 4))(f(1, 1, 2, 2)), P.ResizeBilinearV2(True)(f(1, 1, 2, 2), (3, 4))
P.ResizeBilinearV2()(f(1, 1, 2, 3), (3, 5)), P.ResizeBilinearV2(False, True)(f(1, 1, 2, 2), (3, 4))
P.ResizeNearestNeighbor((4, 6), True)(f(1, 1, 2, 3)), P.DepthToSpace(2)(f(1, 8, 1, 2)), P.SpaceToDepth(2)(f(1, 2, 2, 4))
P.Dropout(1.0)(f(2))[0], kind(P.StandardNormal()((2,))), kind(P.UniformReal(seed=1)((2,)))
g(lambda x: P.SoftmaxCrossEntropyWithLogits()(x, Tensor([[0.0, 1], [1, 0]])), f(2, 2))
P.SparseSoftmaxCrossEntropyWithLogits()(f(2, 3), i(2, high=3)), P.SigmoidCrossEntropyWithLogits()(f(2), positive(2))
P.BinaryCrossEntropy()(positive(2), positive(2), None), P.SmoothL1Loss()(f(2), f(2))
P.ReLU().add_prim_attr("primitive_target", "CPU")(f(2)), P.ReLU().name, P.ReduceSum(True).keep_dims
P.MirrorPad()(f(2, 3), Tensor([[1, 0], [0, 1]])), P.Multinomial()(Tensor([[0.0, 1e9]]), 2)
P.BCEWithLogitsLoss()(f(2), positive(2), positive(2), positive(2)), P.KLDivLoss("sum")(f(2), positive(2))
P.NLLLoss()(f(3, 5), i(3), positive(5)), P.Addcmul()(f(2), f(2), f(2), f(1)), P.UnsortedSegmentMax()(f(3), Tensor([0, 1, 0]), 2)
after(P.ApplyGradientDescent(), 0.1, f(3, 2)), after(P.ApplyMomentum(), Parameter(f(3, 2)), 0.1, f(3, 2), 0.9)
P.Pack()([f(1), f(1)]), P.Unpack(1)(f(1, 2)), P.Gelu()(f(2))
F.bucketize(f(2, 3), [-1, 0])
F.cast(f(2), ms.float16), F.shape(f(2)), F.depend(1, 2), F.tensor_mul(f(2), 2), F.fill(ms.float32, (1,), 2)
C.GradOperation()(F.square)(f(2)), C.clip_by_value(f(2), 0.0, 1.0), P.StopGradient()(f(1)), P.Depend()(1, 2)
"""

report(CASES, globals())
