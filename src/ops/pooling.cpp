#include "ops/pooling.inc"

#include <cmath>

#include "autograd/tape.h"
#include "kernel/submit.h"
#include "ops/arithmetic.h"
#include "ops/compare.h"
#include "ops/copy.h"
#include "ops/factory.h"
#include "ops/indexing.h"
#include "ops/math.h"
#include "ops/order.h"
#include "ops/reduce.h"
#include "ops/support/checks.h"
#include "ops/support/operators.h"
#include "ops/view.h"

namespace trivet {
namespace {

using Kind = PoolCall::Kind;

constexpr int64_t kInt32Max = std::numeric_limits<int32_t>::max();

// A checked pooling of [batch, channels, ...] or [channels, ...].
class Pooling {
 public:
  static Pooling sliding(Kind kind, const Tensor& input, int64_t dims, IntList kernel_size,
                         const std::optional<IntList>& stride, IntList padding, IntList dilation,
                         bool ceil_mode) {
    Pooling pooling(kind, input, dims);
    const IntList steps = stride && !stride->empty() ? *stride : kernel_size;
    pooling.window_ = {per_dim(kernel_size, "kernel_size", dims, 1),
                       per_dim(steps, "stride", dims, 1), per_dim(padding, "padding", dims, 0),
                       per_dim(dilation, "dilation", dims, 1)};
    for (int64_t dim = 0; dim < dims; ++dim) {
      pooling.output_sizes_[input.dim() - dims + dim] = pooling.window_count(dim, ceil_mode);
    }
    return pooling;
  }

  static Pooling adaptive(Kind kind, const Tensor& input, int64_t dims, IntList output_size) {
    Pooling pooling(kind, input, dims);
    check_floating(input, "input");
    pooling.output_sizes_ = join(
        {IntList(input.sizes()).drop_last(dims), per_dim(output_size, "output_size", dims, 0)});
    return pooling;
  }

  Pooling&& dividing(bool counts_padding, const std::optional<int64_t>& divisor) && {
    TRIVET_CHECK(divisor != 0, "divisor_override must not be 0");
    counts_padding_ = counts_padding;
    divisor_ = divisor.value_or(0);
    return std::move(*this);
  }

  Tensor average(const Tensor& input) const {
    Tensor output = allocate(output_sizes_, input);
    run(/*gradient=*/false, input, output, {});
    if (Tape tape{"AvgPool", {input}}) {
      tape.record(output,
                  [*this](const Backward& pass) { return Gradients{spread(pass.grad(), {})}; });
    }
    return output;
  }

  // The values and their positions. Unless the caller wants them, the positions exist only for a
  // gradient, and are narrower.
  std::array<Tensor, 2> maximum(const Tensor& input, bool return_indices) const {
    Tape tape("MaxPoolWithIndices", {input});
    const Tensor output = allocate(output_sizes_, input);
    const bool is_narrow = !return_indices && product(spatial_input_sizes()) < kInt32Max;
    const Tensor indices = return_indices || tape
                               ? output.similar(is_narrow ? DType::kInt32 : DType::kInt64)
                               : Tensor();
    run(/*gradient=*/false, input, output, indices);
    if (tape) {
      tape.record(output, [*this, indices = tape.save(indices)](const Backward& pass) {
        return Gradients{spread(pass.grad(), pass[indices])};
      });
    }
    return {output, indices};
  }

 private:
  Pooling(Kind kind, const Tensor& input, int64_t dims)
      : kind_(kind), dims_(dims), input_sizes_(input.sizes()), output_sizes_(input.sizes()) {
    TRIVET_CHECK(input.dim() == dims + 1 || input.dim() == dims + 2,
                 "input must have {} or {} dims, got sizes {}", dims + 1, dims + 2, input.sizes());
    TRIVET_CHECK(product(IntList(input_sizes_).last(dims + 1)) > 0,
                 "only the batch dim may be empty, got sizes {}", input.sizes());
    const bool is_max = kind == Kind::kMax;
    if (is_max ? !is_integer(input.dtype()) : input.dtype() != DType::kInt64) {
      check_floating(input, "input");
    }
    if (is_batched() && (is_max || dims < 3)) order_ = memory_order(input.operand());
  }

  // A signal counts as an image of height 1.
  static Shape memory_order(const Operand& input) {
    const Operand image = input.rank() == 3 ? input.unsqueeze(2) : input;
    const bool is_channels_last = image.suggested_format() != MemoryFormat::kContiguous;
    return is_channels_last ? channels_last_order(input.rank()) : all_dims(input.rank());
  }

  int64_t window_count(int64_t dim, bool ceil_mode) const {
    const int64_t size = spatial_input_sizes()[dim];
    const int64_t stride = window_.stride[dim];
    const int64_t padding = window_.padding[dim];
    TRIVET_CHECK(padding <= window_.size[dim] / 2,
                 "padding must be at most half of kernel_size, got {} and {}", window_.padding,
                 window_.size);
    const int64_t reach = (window_.size[dim] - 1) * window_.dilation[dim] + 1;
    const int64_t room = size + 2 * padding - reach + (ceil_mode ? stride - 1 : 0);
    TRIVET_CHECK(room >= 0,
                 "the window must fit in the padded input, got kernel_size {} for sizes {}",
                 window_.size, input_sizes_);
    const int64_t last = room / stride;
    // Rounding up adds no window that starts after the input.
    return ceil_mode && last * stride >= size + padding ? last : last + 1;
  }

  bool is_batched() const { return std::ssize(input_sizes_) == dims_ + 2; }
  IntList spatial_input_sizes() const { return IntList(input_sizes_).last(dims_); }

  Tensor allocate(IntList sizes, const Tensor& like) const {
    checked_product(sizes);
    return Tensor(
        Operand::empty(sizes, strides_in_order(sizes, order_), like.dtype(), like.device()));
  }

  void run(bool gradient, const Tensor& input, const Tensor& output, const Tensor& indices) const {
    const auto batched = [&](const Tensor& x) {
      return x.defined() && !is_batched() ? x.operand().unsqueeze(0) : x.optional_operand();
    };
    submit(PoolCall{kind_, gradient, batched(input), batched(output), batched(indices), window_,
                    counts_padding_, divisor_});
  }

  // The gradient, which is linear in `grad`: its own gradient pools again.
  Tensor spread(const Tensor& grad, const Tensor& indices) const {
    Tensor result = allocate(input_sizes_, grad);
    run(/*gradient=*/true, result, grad, indices);
    if (Tape tape{"PoolBackward", {grad}}) {
      tape.record(result, [*this, indices = tape.save(indices)](const Backward& pass) {
        return Gradients{kind_ == Kind::kMax ? pick(pass.grad(), pass[indices])
                                             : average(pass.grad())};
      });
    }
    return result;
  }

  Tensor pick(const Tensor& input, const Tensor& indices) const {
    const Tensor positions = to_dtype(flatten(indices, -dims_), DType::kInt64);
    return reshape(gather(flatten(input, -dims_), -1, positions), output_sizes_);
  }

  Kind kind_;
  int64_t dims_;
  Shape input_sizes_;
  Shape output_sizes_;
  Shape order_ = all_dims(std::ssize(input_sizes_));  // of the results' dims in memory
  Window window_;
  bool counts_padding_ = false;
  int64_t divisor_ = 0;
};

std::array<Tensor, 2> max_pool(const Tensor& input, int64_t dims, IntList kernel_size,
                               const std::optional<IntList>& stride, IntList padding,
                               IntList dilation, bool ceil_mode, bool return_indices) {
  return Pooling::sliding(Kind::kMax, input, dims, kernel_size, stride, padding, dilation,
                          ceil_mode)
      .maximum(input, return_indices);
}

Tensor avg_pool(const Tensor& input, int64_t dims, IntList kernel_size,
                const std::optional<IntList>& stride, IntList padding, bool ceil_mode,
                bool counts_padding, const std::optional<int64_t>& divisor) {
  return Pooling::sliding(Kind::kAverage, input, dims, kernel_size, stride, padding, {1}, ceil_mode)
      .dividing(counts_padding, divisor)
      .average(input);
}

Tensor lp_pool(const Tensor& input, int64_t dims, double norm_type, IntList kernel_size,
               const std::optional<IntList>& stride, bool ceil_mode) {
  TRIVET_CHECK_VALUE(norm_type != 0, "norm_type must not be 0");
  if (std::isinf(norm_type)) {
    const int64_t sign = norm_type > 0 ? 1 : -1;
    return max_pool(abs(input) * sign, dims, kernel_size, stride, {0}, {1}, ceil_mode, false)[0] *
           sign;
  }
  const Tensor means =
      avg_pool(pow(input, norm_type), dims, kernel_size, stride, {0}, ceil_mode, true, {});
  const Shape window = kernel_size.size() == 1 ? Shape(dims, kernel_size[0]) : Shape(kernel_size);
  // The root's slope is infinite at a window of zeros, as a ReLU leaves many. They get no gradient.
  return pow(where(means == 0, 0, means * checked_product(window)), 1 / norm_type);
}

std::array<Tensor, 2> adaptive_max_pool(const Tensor& input, int64_t dims, IntList output_size,
                                        bool return_indices) {
  return Pooling::adaptive(Kind::kMax, input, dims, output_size).maximum(input, return_indices);
}

Tensor adaptive_avg_pool(const Tensor& input, int64_t dims, IntList output_size) {
  // The gradient of a mean is a broadcast, which is never written out.
  if (output_size == Shape(dims, 1) && input.dim() >= dims) {
    return mean(input, IntList{-3, -2, -1}.last(dims), /*keepdim=*/true);
  }
  return Pooling::adaptive(Kind::kAverage, input, dims, output_size).average(input);
}

// Where each of `count` windows starts along a dim: evenly spaced, but for a draw's rounding.
Tensor fractional_starts(const Tensor& draws, int64_t last_start, int64_t count) {
  const Formula start = formula_of([](Value i, Value u, Value last, Value steps) {
    const Value spacing = last / steps;
    return fn::select(i == steps, last, fn::trunc((i + u) * spacing) - fn::trunc(u * spacing));
  });
  Tensor starts = draws.new_empty(join({draws.sizes(), {count}}), DType::kInt64);
  run_map(start, draws.dtype(),
          {MapInput::index_along(starts.sizes(), draws.dim()), unsqueeze(draws, -1).operand(),
           last_start, count - 1},
          {starts.operand()});
  return starts;
}

}  // namespace

TRIVET_OP(max_pool1d,
          "max_pool1d(Tensor input, int[1] kernel_size, int[1]? stride=None, int[1] padding=0, "
          "int[1] dilation=1, bool ceil_mode=False) -> Tensor",
          function, functional) {
  const Tensor output =
      max_pool(input, 1, kernel_size, stride, padding, dilation, ceil_mode, false)[0];
  return output.requires_grad() ? output : contiguous(output);  // as PyTorch lays it out
}

TRIVET_OP(max_pool1d_with_indices,
          "max_pool1d_with_indices(Tensor input, int[1] kernel_size, int[1]? stride=None, "
          "int[1] padding=0, int[1] dilation=1, bool ceil_mode=False) -> (Tensor, Tensor)",
          functional) {
  return max_pool(input, 1, kernel_size, stride, padding, dilation, ceil_mode, true);
}

TRIVET_OP(max_pool2d,
          "max_pool2d(Tensor input, int[2] kernel_size, int[2]? stride=None, int[2] padding=0, "
          "int[2] dilation=1, bool ceil_mode=False) -> Tensor",
          function, functional) {
  return max_pool(input, 2, kernel_size, stride, padding, dilation, ceil_mode, false)[0];
}

TRIVET_OP(max_pool2d_with_indices,
          "max_pool2d_with_indices(Tensor input, int[2] kernel_size, int[2]? stride=None, "
          "int[2] padding=0, int[2] dilation=1, bool ceil_mode=False) -> (Tensor, Tensor)",
          functional) {
  return max_pool(input, 2, kernel_size, stride, padding, dilation, ceil_mode, true);
}

TRIVET_OP(max_pool3d,
          "max_pool3d(Tensor input, int[3] kernel_size, int[3]? stride=None, int[3] padding=0, "
          "int[3] dilation=1, bool ceil_mode=False) -> Tensor",
          function, functional, autocast(float32, none)) {
  return max_pool(input, 3, kernel_size, stride, padding, dilation, ceil_mode, false)[0];
}

TRIVET_OP(max_pool3d_with_indices,
          "max_pool3d_with_indices(Tensor input, int[3] kernel_size, int[3]? stride=None, "
          "int[3] padding=0, int[3] dilation=1, bool ceil_mode=False) -> (Tensor, Tensor)",
          functional) {
  return max_pool(input, 3, kernel_size, stride, padding, dilation, ceil_mode, true);
}

TRIVET_OP(avg_pool1d,
          "avg_pool1d(Tensor input, int[1] kernel_size, int[1]? stride=None, int[1] padding=0, "
          "bool ceil_mode=False, bool count_include_pad=True) -> Tensor",
          function, functional) {
  return avg_pool(input, 1, kernel_size, stride, padding, ceil_mode, count_include_pad, {});
}

TRIVET_OP(avg_pool2d,
          "avg_pool2d(Tensor input, int[2] kernel_size, int[2]? stride=None, int[2] padding=0, "
          "bool ceil_mode=False, bool count_include_pad=True, "
          "int? divisor_override=None) -> Tensor",
          functional) {
  return avg_pool(input, 2, kernel_size, stride, padding, ceil_mode, count_include_pad,
                  divisor_override);
}

TRIVET_OP(avg_pool3d,
          "avg_pool3d(Tensor input, int[3] kernel_size, int[3]? stride=None, int[3] padding=0, "
          "bool ceil_mode=False, bool count_include_pad=True, "
          "int? divisor_override=None) -> Tensor",
          functional, autocast(float32, none)) {
  return avg_pool(input, 3, kernel_size, stride, padding, ceil_mode, count_include_pad,
                  divisor_override);
}

TRIVET_OP(lp_pool1d,
          "lp_pool1d(Tensor input, float norm_type, int[1] kernel_size, int[1]? stride=None, "
          "bool ceil_mode=False) -> Tensor",
          functional, autocast(none, float32)) {
  return lp_pool(input, 1, norm_type, kernel_size, stride, ceil_mode);
}

TRIVET_OP(lp_pool2d,
          "lp_pool2d(Tensor input, float norm_type, int[2] kernel_size, int[2]? stride=None, "
          "bool ceil_mode=False) -> Tensor",
          functional, autocast(none, float32)) {
  return lp_pool(input, 2, norm_type, kernel_size, stride, ceil_mode);
}

TRIVET_OP(lp_pool3d,
          "lp_pool3d(Tensor input, float norm_type, int[3] kernel_size, int[3]? stride=None, "
          "bool ceil_mode=False) -> Tensor",
          functional, autocast(float32)) {
  return lp_pool(input, 3, norm_type, kernel_size, stride, ceil_mode);
}

TRIVET_OP(adaptive_avg_pool1d, "adaptive_avg_pool1d(Tensor input, int[1] output_size) -> Tensor",
          function, functional) {
  return adaptive_avg_pool(input, 1, output_size);
}

TRIVET_OP(adaptive_avg_pool2d, "adaptive_avg_pool2d(Tensor input, int[2] output_size) -> Tensor",
          functional) {
  return adaptive_avg_pool(input, 2, output_size);
}

TRIVET_OP(adaptive_avg_pool3d, "adaptive_avg_pool3d(Tensor input, int[3] output_size) -> Tensor",
          functional, autocast(float32, none)) {
  return adaptive_avg_pool(input, 3, output_size);
}

TRIVET_OP(adaptive_max_pool1d, "adaptive_max_pool1d(Tensor input, int[1] output_size) -> Tensor",
          functional) {
  return adaptive_max_pool(input, 1, output_size, false)[0];
}

TRIVET_OP(adaptive_max_pool1d_with_indices,
          "adaptive_max_pool1d_with_indices(Tensor input, "
          "int[1] output_size) -> (Tensor, Tensor)",
          functional) {
  return adaptive_max_pool(input, 1, output_size, true);
}

TRIVET_OP(adaptive_max_pool2d, "adaptive_max_pool2d(Tensor input, int[2] output_size) -> Tensor",
          functional) {
  return adaptive_max_pool(input, 2, output_size, false)[0];
}

TRIVET_OP(adaptive_max_pool2d_with_indices,
          "adaptive_max_pool2d_with_indices(Tensor input, "
          "int[2] output_size) -> (Tensor, Tensor)",
          functional) {
  return adaptive_max_pool(input, 2, output_size, true);
}

TRIVET_OP(adaptive_max_pool3d, "adaptive_max_pool3d(Tensor input, int[3] output_size) -> Tensor",
          functional, autocast(float32, none)) {
  return adaptive_max_pool(input, 3, output_size, false)[0];
}

TRIVET_OP(adaptive_max_pool3d_with_indices,
          "adaptive_max_pool3d_with_indices(Tensor input, "
          "int[3] output_size) -> (Tensor, Tensor)",
          functional, autocast(float32, none)) {
  return adaptive_max_pool(input, 3, output_size, true);
}

// `samples` has a draw from [0, 1) for each image, channel and pooled dim.
TRIVET_OP(fractional_max_pool,
          "fractional_max_pool(Tensor input, int[] kernel_size, int[] output_size, Tensor samples) "
          "-> (Tensor, Tensor)",
          internal, autocast(float32, none)) {
  const int64_t dims = std::ssize(kernel_size);
  check_floating(input, "input");
  TRIVET_CHECK(
      input.dim() == dims + 2 && std::ssize(output_size) == dims &&
          product(IntList(input.sizes()).drop_first(1)) > 0,
      "input must be a batch of images with {} dims, none of them empty, got sizes {} and output_size {}",
      dims, input.sizes(), output_size);
  const IntList planes = IntList(input.sizes()).first(2);
  check_same_dtype(input, "input", samples, "the random samples");
  TRIVET_CHECK(samples.dim() == 3 && samples.size(0) >= planes[0] && samples.size(1) == planes[1] &&
                   samples.size(2) == dims,
               "the random samples must have sizes {}, got {}", join({planes, {dims}}),
               samples.sizes());
  // Of each window's elements in their plane: [images, channels, windows, taps].
  Tensor positions = zeros({1, 1, 1, 1}, {DType::kInt64, input.device()});
  for (int64_t dim = 0; dim < dims; ++dim) {
    const int64_t size = input.size(dim + 2);
    TRIVET_CHECK(kernel_size[dim] > 0 && output_size[dim] > 0 &&
                     output_size[dim] - 1 <= size - kernel_size[dim],
                 "{} windows of {} do not fit in sizes {}", output_size, kernel_size,
                 input.sizes());
    // As in PyTorch, a plane's draws start at its width, and a volume's at its depth.
    const Tensor draws =
        select(narrow(detach(samples), 0, 0, planes[0]), 2, dims == 2 ? 1 - dim : dim);
    const Tensor starts = fractional_starts(draws, size - kernel_size[dim], output_size[dim]);
    const Tensor taps = view(starts, join({planes, {1, output_size[dim], 1, 1}})) +
                        arange(kernel_size[dim], TensorOptions::like(starts));
    positions = flatten(flatten(unsqueeze(unsqueeze(positions, 3), 5) * size + taps, 4, 5), 2, 3);
  }
  const Tensor windows =
      view(gather(flatten(input, 2), 2, flatten(positions, 2)), positions.sizes());
  const auto [values, winners] = max_dim(windows, 3, /*keepdim=*/true);
  const Shape sizes = join({planes, output_size});
  return {reshape(values, sizes), reshape(gather(positions, 3, winners), sizes)};
}

}  // namespace trivet
