// Convolutions. Input, weight and output are tied by one form that is linear in each, so a single
// primitive, which finds any one from the other two, gives every gradient of every order.

#include "ops/convolution.inc"
//
#include <algorithm>

#include "autograd/tape.h"
#include "kernel/submit.h"
#include "ops/reduce.h"
#include "ops/support/bilinear.h"
#include "ops/support/checks.h"
#include "ops/view.h"

namespace trivet {
namespace {

using Target = ConvolutionCall::Target;

// A value for each of the output, the input and the weight.
template <class T>
struct ByTarget {
  T& operator[](Target target) { return items[static_cast<size_t>(target)]; }
  const T& operator[](Target target) const { return items[static_cast<size_t>(target)]; }

  std::array<T, 3> items;
};

// The two that a target is found from.
std::array<Target, 2> sources_of(Target target) {
  return {target == Target::kInput ? Target::kOutput : Target::kInput,
          target == Target::kWeight ? Target::kOutput : Target::kWeight};
}

struct Geometry {
  Window window;
  int64_t groups;
  ByTarget<Shape> sizes;
  ByTarget<MemoryFormat> formats;
};

Tensor sum_per_channel(const Tensor& image) {
  Shape dims = all_dims(image.dim());
  dims.erase(dims.begin() + 1);
  return sum(image, dims);
}

// Finds `target` from the other two of `known`.
Tensor convolve(const Geometry& geometry, Target target, ByTarget<Tensor> known,
                const Tensor& bias = {}) {
  const std::array<Target, 2> sources = sources_of(target);
  const Tensor& first = known[sources[0]];
  const Tensor& second = known[sources[1]];
  known[target] = Tensor::empty(geometry.sizes[target], first.dtype(), first.device(),
                                geometry.formats[target]);
  submit(ConvolutionCall{target, known[Target::kInput].operand(), known[Target::kWeight].operand(),
                         known[Target::kOutput].operand(), bias.optional_operand(), geometry.window,
                         geometry.groups});
  if (Tape tape{"Convolution", {first, second, bias}}) {
    const std::array saved{tape.save_for(1, first), tape.save_for(0, second)};
    tape.record(known[target], [geometry, target, sources, saved](const Backward& pass) {
      ByTarget<Tensor> given;
      given[target] = pass.grad();
      for (size_t i = 0; i < 2; ++i) given[sources[i]] = pass[saved[i]];
      // The image comes last, so that the next map can be that product's epilogue.
      Gradients gradients(3);
      if (pass.needs(2)) gradients[2] = sum_per_channel(pass.grad());
      if (pass.needs(1)) gradients[1] = convolve(geometry, sources[1], given);
      if (pass.needs(0)) gradients[0] = convolve(geometry, sources[0], given);
      return gradients;
    });
  }
  return known[target];
}

// A call's attributes as the user gave them.
struct Settings {
  int64_t rank;  // of the spatial dims
  IntList stride;
  IntList padding;
  IntList dilation;
  int64_t groups;
  bool transposed = false;
  IntList output_padding;
  bool same_padding = false;  // in place of `padding`
};

// How far a window's last element is from its first.
int64_t reach(const Window& window, size_t dim) {
  return checked_product({window.size[dim] - 1, window.dilation[dim]});
}

Window make_window(const Tensor& weight, const Settings& settings) {
  Window window{IntList(weight.sizes()).drop_first(2),
                per_dim(settings.stride, "stride", settings.rank, 1),
                per_dim(settings.padding, "padding", settings.rank, 0),
                per_dim(settings.dilation, "dilation", settings.rank, 1)};
  TRIVET_CHECK(product(window.size) > 0, "the kernel must not be empty, got {}", window.size);
  if (settings.same_padding) {
    TRIVET_CHECK(std::ranges::count(window.stride, 1) == settings.rank,
                 "padding='same' needs a stride of 1, got {}", window.stride);
    for (int64_t i = 0; i < settings.rank; ++i) window.padding[i] = reach(window, i) / 2;
  }
  return window;
}

Shape convolved_extents(IntList extents, const Window& window) {
  Shape result;
  for (size_t i = 0; i < extents.size(); ++i) {
    const int64_t starts = extents[i] + 2 * window.padding[i] - reach(window, i);
    TRIVET_CHECK(starts > 0,
                 "the kernel must fit the padded input, got kernel {} with dilation {} for input "
                 "{} with padding {}",
                 window.size, window.dilation, extents, window.padding);
    result.push_back(ceil_div(starts, window.stride[i]));
  }
  return result;
}

Shape transposed_extents(IntList extents, const Window& window, IntList output_padding) {
  const Shape extra = per_dim(output_padding, "output_padding", std::ssize(extents), 0);
  Shape result;
  for (size_t i = 0; i < extents.size(); ++i) {
    TRIVET_CHECK(extra[i] < std::max(window.stride[i], window.dilation[i]),
                 "output_padding must be below the stride or the dilation, got {}, {} and {}",
                 extra, window.stride, window.dilation);
    const int64_t last_start = checked_product({extents[i], window.stride[i]}) - window.stride[i];
    result.push_back(last_start + reach(window, i) + 1 + extra[i] - 2 * window.padding[i]);
    TRIVET_CHECK(result[i] >= 0, "padding {} leaves no output for input {} and kernel {}",
                 window.padding, extents, window.size);
  }
  return result;
}

// Checks the channels of a batched input, and returns the result's.
int64_t result_channels(const Tensor& input, const Tensor& weight, const Settings& settings) {
  const int64_t groups = settings.groups;
  TRIVET_CHECK(groups > 0, "groups must be positive, got {}", groups);
  TRIVET_CHECK(weight.size(0) > 0 && weight.size(0) % groups == 0,
               "the weight's first size must be a positive multiple of groups={}, got {}", groups,
               weight.sizes());
  const int64_t grouped = checked_product({weight.size(1), groups});
  const int64_t expected = settings.transposed ? weight.size(0) : grouped;
  TRIVET_CHECK(input.size(1) == expected,
               "weight {} with groups={} needs {} input channels, got {} in input {}",
               weight.sizes(), groups, expected, input.size(1), input.sizes());
  return settings.transposed ? grouped : weight.size(0);
}

Shape result_sizes(const Tensor& input, const Tensor& weight, const Window& window,
                   const Settings& settings) {
  const int64_t channels = result_channels(input, weight, settings);
  Shape extents = IntList(input.sizes()).drop_first(2);
  TRIVET_CHECK(input.size(0) == 0 || product(extents) > 0,
               "only the batch and the channels may be empty, got input {}", input.sizes());
  if (settings.transposed) {
    extents = transposed_extents(extents, window, settings.output_padding);
  } else if (!settings.same_padding) {
    extents = convolved_extents(extents, window);
  }
  return join({{input.size(0), channels}, extents});
}

Tensor convolve_batch(const Tensor& input, const Tensor& weight, const Tensor& bias,
                      const Settings& settings) {
  // A transposed convolution is given what an ordinary one would yield, and finds its input.
  const Target target = settings.transposed ? Target::kInput : Target::kOutput;
  const Target source = sources_of(target)[0];

  Geometry geometry{make_window(weight, settings), settings.groups};
  geometry.sizes[target] = result_sizes(input, weight, geometry.window, settings);
  check_sizes(bias, "bias", {geometry.sizes[target][1]});
  ByTarget<Tensor> known;
  known[source] = input;
  known[Target::kWeight] = weight;
  for (const Target given : sources_of(target)) {
    geometry.sizes[given] = known[given].sizes();
    geometry.formats[given] = known[given].operand().suggested_format();
    if (geometry.formats[given] != MemoryFormat::kContiguous) {
      geometry.formats[target] = geometry.formats[given];
    }
  }
  return convolve(geometry, target, std::move(known), bias);
}

Tensor convolve(const Tensor& input, const Tensor& weight, const Tensor& bias,
                const Settings& settings) {
  const int64_t rank = settings.rank;
  TRIVET_CHECK(input.dim() == rank + 1 || input.dim() == rank + 2,
               "input must have {} dims, or {} without a batch, got {}", rank + 2, rank + 1,
               input.sizes());
  check_rank(weight, "weight", rank + 2);
  check_same_dtype(input, "input", weight, "weight");
  check_same_dtype(input, "input", bias, "bias");
  check_multipliable(input.dtype());
  if (input.dim() == rank + 1) {
    return squeeze_dim(convolve(unsqueeze(input, 0), weight, bias, settings), 0);
  }
  if (!is_complex(input.dtype())) return convolve_batch(input, weight, bias, settings);

  const Tensor result = over_real_parts(input, weight, [&](const Tensor& x, const Tensor& w) {
    return convolve_batch(x, w, {}, settings);
  });
  check_sizes(bias, "bias", {result.size(1)});
  return bias.defined() ? result + reshape(bias, join({bias.sizes(), Shape(rank, 1)})) : result;
}

Tensor convolve_padded(const Tensor& input, const Tensor& weight, const Tensor& bias,
                       Settings settings, std::string_view padding) {
  TRIVET_CHECK(padding == "same" || padding == "valid",
               "padding must be numbers, 'same' or 'valid', got '{}'", padding);
  settings.same_padding = padding == "same";
  return convolve(input, weight, bias, settings);
}

}  // namespace

TRIVET_OP(conv1d,
          "conv1d(Tensor input, Tensor weight, Tensor? bias=None, int[1] stride=1, "
          "int[1] padding=0, int[1] dilation=1, int groups=1) -> Tensor",
          function, functional, autocast(lower)) {
  return convolve(input, weight, bias, {1, stride, padding, dilation, groups});
}

TRIVET_OP(conv1d_padded,
          "conv1d(Tensor input, Tensor weight, Tensor? bias=None, int[1] stride=1, "
          "str padding='valid', int[1] dilation=1, int groups=1) -> Tensor",
          function, functional, autocast(lower)) {
  return convolve_padded(input, weight, bias, {1, stride, {0}, dilation, groups}, padding);
}

TRIVET_OP(conv2d,
          "conv2d(Tensor input, Tensor weight, Tensor? bias=None, int[2] stride=1, "
          "int[2] padding=0, int[2] dilation=1, int groups=1) -> Tensor",
          function, functional, autocast(lower)) {
  return convolve(input, weight, bias, {2, stride, padding, dilation, groups});
}

TRIVET_OP(conv2d_padded,
          "conv2d(Tensor input, Tensor weight, Tensor? bias=None, int[2] stride=1, "
          "str padding='valid', int[2] dilation=1, int groups=1) -> Tensor",
          function, functional, autocast(lower)) {
  return convolve_padded(input, weight, bias, {2, stride, {0}, dilation, groups}, padding);
}

TRIVET_OP(conv3d,
          "conv3d(Tensor input, Tensor weight, Tensor? bias=None, int[3] stride=1, "
          "int[3] padding=0, int[3] dilation=1, int groups=1) -> Tensor",
          function, functional, autocast(lower)) {
  return convolve(input, weight, bias, {3, stride, padding, dilation, groups});
}

TRIVET_OP(conv3d_padded,
          "conv3d(Tensor input, Tensor weight, Tensor? bias=None, int[3] stride=1, "
          "str padding='valid', int[3] dilation=1, int groups=1) -> Tensor",
          function, functional, autocast(lower)) {
  return convolve_padded(input, weight, bias, {3, stride, {0}, dilation, groups}, padding);
}

TRIVET_OP(conv_transpose1d,
          "conv_transpose1d(Tensor input, Tensor weight, Tensor? bias=None, int[1] stride=1, "
          "int[1] padding=0, int[1] output_padding=0, int groups=1, int[1] dilation=1) -> Tensor",
          function, functional, autocast(lower)) {
  return convolve(input, weight, bias,
                  {1, stride, padding, dilation, groups, true, output_padding});
}

TRIVET_OP(conv_transpose2d,
          "conv_transpose2d(Tensor input, Tensor weight, Tensor? bias=None, int[2] stride=1, "
          "int[2] padding=0, int[2] output_padding=0, int groups=1, int[2] dilation=1) -> Tensor",
          function, functional, autocast(lower)) {
  return convolve(input, weight, bias,
                  {2, stride, padding, dilation, groups, true, output_padding});
}

TRIVET_OP(conv_transpose3d,
          "conv_transpose3d(Tensor input, Tensor weight, Tensor? bias=None, int[3] stride=1, "
          "int[3] padding=0, int[3] output_padding=0, int groups=1, int[3] dilation=1) -> Tensor",
          function, functional, autocast(lower)) {
  return convolve(input, weight, bias,
                  {3, stride, padding, dilation, groups, true, output_padding});
}

TRIVET_OP(convolution,
          "convolution(Tensor input, Tensor weight, Tensor? bias, int[] stride, int[] padding, "
          "int[] dilation, bool transposed, int[] output_padding, int groups) -> Tensor",
          function, autocast(none, lower)) {
  const int64_t rank = input.dim() - 2;
  TRIVET_CHECK(rank >= 1 && rank <= 3, "input must have 3 to 5 dims, got {}", input.sizes());
  return convolve(input, weight, bias,
                  {rank, stride, padding, dilation, groups, transposed, output_padding});
}

}  // namespace trivet
