// The C functions of the operators, two for each.

#include "devices/ascend/simulator/operators.h"

using namespace trivet;
using namespace trivet::ascend::simulator;

// Defines both phases. `work` is an expression of the parameters and of `read`, their Arguments.
#define TRIVET_OPERATOR(name, work, ...)                                                   \
  aclError aclnn##name##GetWorkspaceSize(__VA_ARGS__, uint64_t* workspace_bytes,           \
                                         aclOpExecutor** executor) {                       \
    return first_phase("aclnn" #name, workspace_bytes, executor,                           \
                       [&](Arguments& read) { return work; });                             \
  }                                                                                        \
  aclError aclnn##name(void* workspace, uint64_t workspace_bytes, aclOpExecutor* executor, \
                       aclrtStream stream) {                                               \
    return second_phase("aclnn" #name, workspace, workspace_bytes, executor, stream);      \
  }

#define TRIVET_UNARY(name) \
  TRIVET_OPERATOR(name, unary(read, pointwise(Opcode::k##name), self, out), In self, Out out)
#define TRIVET_BINARY(name, opcode)                                                         \
  TRIVET_OPERATOR(name, binary(read, pointwise(Opcode::opcode), self, other, out), In self, \
                  In other, Out out)

using In = const aclTensor*;
using Out = aclTensor*;
using Number = const aclScalar*;
using Integers = const aclIntArray*;

// clang-format off
TRIVET_ACLNN_UNARY(TRIVET_UNARY)
TRIVET_BINARY(Mul, kMul)
TRIVET_BINARY(Div, kDiv)
TRIVET_BINARY(FloorDivide, kFloorDiv)
TRIVET_BINARY(FmodTensor, kFmod)
TRIVET_BINARY(PowTensorTensor, kPow)
TRIVET_BINARY(Maximum, kMax)
TRIVET_BINARY(Minimum, kMin)
TRIVET_BINARY(EqTensor, kEqual)
TRIVET_BINARY(NeTensor, kNotEqual)
TRIVET_BINARY(LtTensor, kLess)
TRIVET_BINARY(LeTensor, kLessEqual)
TRIVET_BINARY(BitwiseAndTensor, kBitAnd)
TRIVET_BINARY(BitwiseOrTensor, kBitOr)
TRIVET_BINARY(BitwiseXorTensor, kBitXor)
TRIVET_OPERATOR(Add, add(read, self, other, alpha, out), In self, In other, Number alpha, Out out)
TRIVET_OPERATOR(Sub, subtract(read, self, other, alpha, out),
                In self, In other, Number alpha, Out out)
TRIVET_OPERATOR(SWhere, where(read, condition, self, other, out),
                In condition, In self, In other, Out out)

TRIVET_OPERATOR(InplaceCopy, copy(read, self, source), Out self, In source)
TRIVET_OPERATOR(InplaceFillScalar, fill(read, self, value), Out self, Number value)
TRIVET_OPERATOR(Arange, arange(read, start, end, step, out),
                Number start, Number end, Number step, Out out)
TRIVET_OPERATOR(Cat, cat(read, tensors, dim, out),
                const aclTensorList* tensors, int64_t dim, Out out)

TRIVET_OPERATOR(ReduceSum, reduce(read, Reducer::kSum, self, dims, keep_dims, dtype, out),
                In self, Integers dims, bool keep_dims, aclDataType dtype, Out out)
TRIVET_OPERATOR(Amax, reduce(read, Reducer::kMax, self, dims, keep_dims, std::nullopt, out),
                In self, Integers dims, bool keep_dims, Out out)
TRIVET_OPERATOR(Amin, reduce(read, Reducer::kMin, self, dims, keep_dims, std::nullopt, out),
                In self, Integers dims, bool keep_dims, Out out)
TRIVET_OPERATOR(MaxDim, find_extreme(read, Reducer::kMax, self, dim, keep_dim, out, indices),
                In self, int64_t dim, bool keep_dim, Out out, Out indices)
TRIVET_OPERATOR(MinDim, find_extreme(read, Reducer::kMin, self, dim, keep_dim, out, indices),
                In self, int64_t dim, bool keep_dim, Out out, Out indices)
TRIVET_OPERATOR(Cumsum, cumsum(read, self, dim, dtype, out),
                In self, int64_t dim, aclDataType dtype, Out out)
TRIVET_OPERATOR(Sort, sort(read, self, dim, descending, values, indices),
                In self, bool /*stable*/, int64_t dim, bool descending, Out values, Out indices)

TRIVET_OPERATOR(IndexSelect, index_select(read, self, dim, index, out),
                In self, int64_t dim, In index, Out out)
TRIVET_OPERATOR(InplaceScatter, scatter(read, self, dim, index, source, reduction),
                Out self, int64_t dim, In index, In source, int64_t reduction)

TRIVET_OPERATOR(BatchMatMul, batch_matmul(read, self, other, out, math_type),
                In self, In other, Out out, int8_t math_type)
TRIVET_OPERATOR(Convolution,
                convolution(read, input, weight, bias, {stride, padding, dilation}, transposed,
                            groups, output, math_type),
                In input, In weight, In bias, Integers stride, Integers padding, Integers dilation,
                bool transposed, Integers /*output_padding*/, int64_t groups, Out output,
                int8_t math_type)
TRIVET_OPERATOR(ConvolutionBackward,
                convolution_gradient(read, output_gradient, input, weight,
                                     {stride, padding, dilation}, transposed, groups, output_mask,
                                     math_type, input_gradient, weight_gradient),
                In output_gradient, In input, In weight, Integers /*bias_sizes*/, Integers stride,
                Integers padding, Integers dilation, bool transposed, Integers /*output_padding*/,
                int groups, const aclBoolArray* output_mask, int8_t math_type, Out input_gradient,
                Out weight_gradient, Out /*bias_gradient*/)
TRIVET_OPERATOR(MaxPool2dWithIndices,
                max_pool(read, /*is_gradient=*/false, self, size, {stride, padding, dilation},
                         ceil_mode, out, indices),
                In self, Integers size, Integers stride, Integers padding, Integers dilation,
                bool ceil_mode, Out out, Out indices)
TRIVET_OPERATOR(MaxPool2dWithIndicesBackward,
                max_pool(read, /*is_gradient=*/true, input_gradient, size,
                         {stride, padding, dilation}, ceil_mode, output_gradient, indices),
                In output_gradient, In /*self*/, In indices, Integers size, Integers stride,
                Integers padding, Integers dilation, bool ceil_mode, Out input_gradient)
// clang-format on
