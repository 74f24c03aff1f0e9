#pragma once

// The calls that a device runs: plain values of operands and attributes.
//
// Ops have checked everything already, except for the values of indices. Operands have any strides
// and a real dtype; an optional one is undefined when absent. Outputs repeat no element, and
// overlap an input only in a map, exactly. Kernels compute in compute_dtype() and convert on load
// and store.

#include <cstdint>
#include <memory>
#include <variant>
#include <vector>

#include "base/scalar.h"
#include "kernel/program.h"
#include "tensor/operand.h"

namespace trivet {

// An input of a scalar program.
struct MapInput {
  enum class Kind : uint8_t { kMemory, kScalar, kCounter };

  MapInput(Operand elements) : operand(std::move(elements)) {}
  template <std::convertible_to<Scalar> Number>
  MapInput(Number number) : kind(Kind::kScalar), scalar(number) {}
  // An int64 input without memory, whose value at an index is start + sum(index * steps).
  static MapInput counter(IntList sizes, IntList steps, int64_t start = 0);
  // The index along one dim of `sizes`.
  static MapInput index_along(IntList sizes, int64_t dim);

  Kind kind = Kind::kMemory;
  Operand operand;
  Scalar scalar;
};
using MapInputs = SmallVector<MapInput, 4>;

// ---- The eight calls that every device runs ----

// Runs a program at every index. The outputs have equal sizes, and the inputs broadcast to them.
struct MapCall {
  const Program* program;
  MapInputs inputs;
  SmallVector<Operand, 1> outputs;
};

// A map that a matmul or a convolution runs on each part of its result while that is in cache.
// Its outputs have the result's sizes, and overlap nothing that the product reads. It touches the
// result only as a whole, element for element. Only graph mode adds one.
using Epilogue = std::shared_ptr<MapCall>;

// Max and Min propagate NaN. Over no elements the result is the reducer's identity.
enum class Reducer : uint8_t { kSum, kProduct, kMax, kMin };

// Runs a program at every index of `sizes`, and reduces each of its results into an output. The
// outputs have equal sizes, with 1 for each reduced dim. No result depends on the thread count.
struct ReduceCall {
  struct Output {
    Operand operand;
    Reducer reducer = Reducer::kSum;
    double divisor = 1;  // applied before rounding, so that a float16 mean cannot overflow
  };

  const Program* program;
  Shape sizes;
  MapInputs inputs;
  SmallVector<Output, 2> outputs;
};

// Finds the first extreme, or the first NaN, along the last dim, which the outputs lack.
struct ArgReduceCall {
  Operand input;
  Reducer reducer;  // kMax or kMin
  Operand values;   // optional
  Operand indices;  // int64
};

// An inclusive scan along the last dim, in the output's compute type.
struct ScanCall {
  Operand input;
  Reducer reducer;
  Operand output;
};

// What a gather or scatter does with an index outside [0, size).
struct IndexRule {
  bool wraps_negative = false;
  ErrorKind error = ErrorKind::kIndex;
  Shape dims;  // for the message: the user's dim behind each index
};

// output[i...] = source[indices[0][i...], ..., indices[k-1][i...], i...]
// So the source has k indexed dims, followed by the output's sizes, often with stride 0. The
// indices are int32 or int64 and have the output's sizes. Source and output have one dtype.
struct GatherCall {
  Operand source;
  SmallVector<Operand, 1> indices;
  IndexRule rule;
  Operand output;
};

// The mirror of a gather: destination[indices[0][i...], ..., i...] is combined with updates[i...],
// as if in row-major order of i. Without a reducer it is assigned, so the last update wins.
struct ScatterCall {
  Operand updates;
  SmallVector<Operand, 1> indices;
  IndexRule rule;
  std::optional<Reducer> reducer;
  Operand destination;
};

// A stable sort along the last dim, with NaN as the largest value. Outputs that are shorter than
// the input take the first results, which is top-k.
struct SortCall {
  Operand input;
  bool descending;
  Operand values;
  Operand indices;  // int64
};

// output[..., m, n] = a[..., m, k] @ b[..., k, n] + bias. All have one dtype and the same batch
// sizes, broadcast with stride 0. The bias is optional and is expanded to the output's sizes.
struct MatmulCall {
  Operand a;
  Operand b;
  Operand bias;
  Operand output;
  Epilogue epilogue;
};

// ---- Calls that a device may decline; kernel/lowering rewrites each into the eight ----

// Joins inputs of any dtypes along `dim`.
struct ConcatCall {
  std::vector<Operand> inputs;
  int64_t dim;
  Operand output;
};

// A sliding window, with one entry for each spatial dim. The padding after a dim is whatever the
// output's size implies, which covers uneven "same" padding, `ceil_mode` and `output_padding`.
struct Window {
  Shape size;
  Shape stride;
  Shape padding;  // before the first element
  Shape dilation;
};

// Relates input [n, c_in, ...], weight [c_out, c_in / groups, ...] and output [n, c_out, ...], in
// one to three spatial dims. `target` is written from the other two: as the convolution is
// bilinear, these are the forward pass and both gradients. A transposed convolution targets the
// input.
struct ConvolutionCall {
  enum class Target : uint8_t { kOutput, kInput, kWeight };

  Target target;
  Operand input;
  Operand weight;
  Operand output;
  Operand bias;  // optional: one value for each channel of the target, unless that is the weight
  Window window;
  int64_t groups;
  Epilogue epilogue;
};

// Pools input [n, c, ...] into output [n, c, ...]. With `gradient` it writes `input` from `output`.
struct PoolCall {
  enum class Kind : uint8_t { kMax, kAverage };

  Kind kind;
  bool gradient;
  Operand input;
  Operand output;
  // For kMax: the flat spatial position of each maximum, int32 or int64. The forward pass writes
  // it if it is defined, and the gradient reads it.
  Operand indices;
  Window window;                // empty for adaptive pooling; see kernel/pool_spans.h
  bool counts_padding = false;  // for kAverage; up to `padding` after a dim too
  int64_t divisor = 0;          // for kAverage; 0 divides by the count
};

// Normalizes each row of input [rows, size], then scales and shifts by the optional [size] weight
// and bias. Writes the [rows] statistics in the compute dtype. Without `mean` it is an RMS norm.
struct NormCall {
  Operand input;
  Operand weight;
  Operand bias;
  double epsilon;
  Operand output;
  Operand mean;
  Operand inverse_std;
};

// Each of the three gradients is optional.
struct NormGradientCall {
  Operand output_gradient;
  Operand input;
  Operand weight;
  Operand mean;
  Operand inverse_std;
  Operand input_gradient;
  Operand weight_gradient;
  Operand bias_gradient;
};

// Along the last dim.
struct SoftmaxCall {
  Operand input;
  bool log;
  Operand output;
};

struct SoftmaxGradientCall {
  Operand output_gradient;
  Operand output;
  bool log;
  Operand input_gradient;
};

// softmax(scale * query @ key^T + mask) @ value, for query [b, h, l, e], key [b, h, s, e] and value
// [b, h, s, v]. A query that may see no key gives zeros.
struct Attention {
  Operand query;
  Operand key;
  Operand value;
  Operand mask;  // optional, expanded to [b, h, l, s]: added if floating, and true to keep if bool
  bool causal;
  double scale;
};

struct AttentionCall {
  Attention attention;
  Operand output;
  Operand log_sum_exp;  // [b, h, l] in the compute dtype, for the gradient
};

struct AttentionGradientCall {
  Attention attention;
  Operand output;
  Operand log_sum_exp;
  Operand output_gradient;
  Operand query_gradient;
  Operand key_gradient;
  Operand value_gradient;
};

// Normalizes each channel of input [n, c, ...] by its statistics over all the other dims, then
// scales and shifts by the optional weight and bias. Those and the statistics, which it writes in
// the compute dtype, are [1, c, 1, ...]. Ops submit it only where Device::prefers_batch_norm_calls.
struct BatchNormCall {
  Operand input;
  Operand weight;
  Operand bias;
  double epsilon;
  Operand output;
  Operand mean;
  Operand inverse_std;
};

// The weight and the input's gradient are optional. The other two are like the statistics.
struct BatchNormGradientCall {
  Operand output_gradient;
  Operand input;
  Operand weight;
  Operand mean;
  Operand inverse_std;
  Operand input_gradient;
  Operand weight_gradient;
  Operand bias_gradient;
};

using Call = std::variant<MapCall, ReduceCall, ArgReduceCall, ScanCall, GatherCall, ScatterCall,
                          SortCall, MatmulCall, ConcatCall, ConvolutionCall, PoolCall, NormCall,
                          NormGradientCall, SoftmaxCall, SoftmaxGradientCall, AttentionCall,
                          AttentionGradientCall, BatchNormCall, BatchNormGradientCall>;

}  // namespace trivet
