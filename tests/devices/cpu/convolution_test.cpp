#include "devices/cpu/convolution/winograd.h"
#include "devices/cpu/kernels.h"
#include "devices/cpu/product_testing.h"

namespace trivet::cpu {
namespace {

using Target = ConvolutionCall::Target;
constexpr std::array kTargets{Target::kOutput, Target::kInput, Target::kWeight};

// Winograd's largest error against exact sums, relative to a typical result.
constexpr double kWinogradTolerance = 2e-5;

struct Layer {
  int64_t images;
  int64_t groups;
  int64_t inputs;  // channels of a group, like `outputs`
  int64_t outputs;
  Shape input_sizes;
  Shape output_sizes;
  Window window;
};

Layer square_layer(int64_t images, int64_t groups, int64_t inputs, int64_t outputs, int64_t size,
                   int64_t kernel, int64_t stride) {
  const int64_t padding = kernel / 2;
  const int64_t output_size = (size + 2 * padding - kernel) / stride + 1;
  return {images,
          groups,
          inputs,
          outputs,
          {size, size},
          {output_size, output_size},
          {{kernel, kernel}, {stride, stride}, {padding, padding}, {1, 1}}};
}

// The flat position in the input that a tap of an output pixel reads, or -1 for padding.
int64_t input_pixel(const Layer& layer, int64_t pixel, int64_t tap) {
  const Window& window = layer.window;
  int64_t flat = 0;
  int64_t unit = 1;
  for (size_t dim = window.size.size(); dim-- > 0;) {
    const int64_t at = pixel % layer.output_sizes[dim] * window.stride[dim] +
                       tap % window.size[dim] * window.dilation[dim] - window.padding[dim];
    if (at < 0 || at >= layer.input_sizes[dim]) return -1;
    flat += at * unit;
    unit *= layer.input_sizes[dim];
    pixel /= layer.output_sizes[dim];
    tap /= window.size[dim];
  }
  return flat;
}

const Operand& target_of(const ConvolutionCall& call) {
  if (call.target == Target::kWeight) return call.weight;
  return call.target == Target::kOutput ? call.output : call.input;
}

Values naive_convolution(const ConvolutionCall& call, const Layer& layer) {
  const int64_t input_pixels = product(layer.input_sizes);
  const int64_t output_pixels = product(layer.output_sizes);
  const int64_t taps = product(layer.window.size);
  const Values bias = values_of(call.bias);
  Values result(target_of(call).numel());
  const int64_t pixels = call.target == Target::kOutput ? output_pixels : input_pixels;
  for (size_t i = 0; i < result.size() && !bias.empty(); ++i) {
    result[i] = bias[i / pixels % bias.size()];
  }
  Values input = values_of(call.input);
  Values weight = values_of(call.weight);
  Values output = values_of(call.output);
  double* const x = (call.target == Target::kInput ? result : input).data();
  double* const w = (call.target == Target::kWeight ? result : weight).data();
  double* const y = (call.target == Target::kOutput ? result : output).data();
  for (int64_t pair = 0; pair < output_pixels * taps; ++pair) {
    const int64_t pixel = input_pixel(layer, pair / taps, pair % taps);
    if (pixel < 0) continue;
    for (int64_t plane = 0; plane < layer.images * layer.groups * layer.outputs; ++plane) {
      double& at_y = y[plane * output_pixels + pair / taps];
      double* at_w = w + plane % (layer.groups * layer.outputs) * layer.inputs * taps + pair % taps;
      double* at_x = x + plane / layer.outputs * layer.inputs * input_pixels + pixel;
      for (int64_t i = 0; i < layer.inputs; ++i, at_w += taps, at_x += input_pixels) {
        switch (call.target) {
          case Target::kOutput: at_y += *at_x * *at_w; break;
          case Target::kInput: *at_x += at_y * *at_w; break;
          case Target::kWeight: *at_w += *at_x * at_y; break;
        }
      }
    }
  }
  return result;
}

class ConvolutionTest : public ProductTest {
 protected:
  enum class Order : uint8_t { kChannelsFirst, kChannelsLast, kAny };

  ConvolutionCall call_for(const Layer& layer, Target target, Order order, DType dtype,
                           double unit = 1) {
    const auto operand = [&](IntList leading, IntList spatial, Target role) {
      const Shape sizes = join({leading, spatial});
      if (order == Order::kAny) return strided(sizes, dtype, role != target);
      const bool is_last = order == Order::kChannelsLast && role != Target::kWeight;
      const int64_t rank = std::ssize(sizes);
      return filled(sizes, dtype, is_last ? channels_last_order(rank) : all_dims(rank), unit);
    };
    const int64_t inputs = layer.groups * layer.inputs;
    const int64_t outputs = layer.groups * layer.outputs;
    const bool has_bias = target != Target::kWeight && one_in(2);
    return {
        target,
        operand({layer.images, inputs}, layer.input_sizes, Target::kInput),
        operand({outputs, layer.inputs}, layer.window.size, Target::kWeight),
        operand({layer.images, outputs}, layer.output_sizes, Target::kOutput),
        has_bias ? strided({target == Target::kOutput ? outputs : inputs}, dtype, true) : Operand(),
        layer.window,
        layer.groups};
  }

  void check(const Layer& layer, Order order, DType dtype = DType::kFloat32) {
    for (const Target target : kTargets) {
      const ConvolutionCall call = call_for(layer, target, order, dtype);
      SCOPED_TRACE(fmt::format(
          "target {} of {} {} by {}, {} by {} -> {} by {}, stride {}, padding {}, dilation {}",
          static_cast<int>(target), dtype, call.input.sizes, call.input.strides, call.weight.sizes,
          call.weight.strides, call.output.sizes, call.output.strides, layer.window.stride,
          layer.window.padding, layer.window.dilation));
      expect_on_every_target([&] { run(call); }, target_of(call), naive_convolution(call, layer));
    }
  }

  // Whether or not it would be chosen for the layer.
  void check_winograd(const Layer& layer) {
    for (const Target target : kTargets) {
      ConvolutionCall call = call_for(layer, target, Order::kChannelsLast, DType::kFloat32);
      call.weight = filled(call.weight.sizes, DType::kFloat32, {1, 2, 3, 0});
      if (call.bias.defined()) call.bias = filled(call.bias.sizes, DType::kFloat32, {0});
      expect_on_every_target([&] { winograd::convolve(call, nullptr); }, target_of(call),
                             naive_convolution(call, layer), kWinogradTolerance);
    }
  }

  Layer random_layer(int64_t groups, int64_t inputs, int64_t outputs) {
    Layer layer{between(1, 3), groups, inputs, outputs};
    Window& window = layer.window;
    for (int64_t rank = between(1, 3), dim = 0; dim < rank; ++dim) {
      window.size.push_back(between(1, 5 - rank));
      window.stride.push_back(one_of({1, 1, 2, 3, 4}));
      window.dilation.push_back(one_of({1, 1, 2, 3}));
      window.padding.push_back(one_of({0, 0, 1, 2, 5}));
      layer.input_sizes.push_back(between(1, rank == 1 ? 30 : 10 - 2 * rank));
      // Any output size is valid: it implies the padding after the input.
      layer.output_sizes.push_back(layer.input_sizes[dim] / window.stride[dim] + between(1, 2));
    }
    return layer;
  }

  Order any_order() { return one_of({Order::kChannelsFirst, Order::kChannelsLast, Order::kAny}); }
};

TEST_F(ConvolutionTest, RandomWindows) {
  for (int i = 0; i < 150 && !HasFailure(); ++i) {
    const auto channels = [&] { return between(1, one_of({3, 20})); };
    check(random_layer(one_of({1, 1, 2}), channels(), channels()), any_order(),
          one_of({DType::kFloat32, DType::kFloat64}));
  }
}

TEST_F(ConvolutionTest, NarrowGroups) {
  for (int i = 0; i < 50 && !HasFailure(); ++i) {
    check(random_layer(between(4, 37), one_of({1, 1, 2}), one_of({1, 1, 2})), any_order());
  }
  check(square_layer(2, 19, 1, 1, 40, 3, 1), Order::kChannelsLast);
  check(square_layer(1, 19, 4, 4, 22, 3, 1), Order::kChannelsLast);
}

TEST_F(ConvolutionTest, LargePlanesOfFewChannels) {
  for (int i = 0; i < 40 && !HasFailure(); ++i) {
    Layer layer = random_layer(one_of({1, 1, 3}), one_of({1, 2, 3, 5}), one_of({1, 2, 3, 5}));
    const size_t rank = layer.input_sizes.size();
    for (size_t dim = 0; dim < rank; ++dim) {
      layer.window.stride[dim] = 1;
      layer.input_sizes[dim] = between(0, 3) + std::array{140, 14, 7}[rank - 1];
      layer.output_sizes[dim] = layer.input_sizes[dim] + between(-2, 2);
    }
    check(layer, any_order(), one_of({DType::kFloat32, DType::kFloat32, DType::kFloat16}));
  }
}

TEST_F(ConvolutionTest, SeveralBlocksOfEachAxis) {
  for (const Order order : {Order::kChannelsFirst, Order::kChannelsLast}) {
    check(square_layer(2, 1, 140, 70, 3, 3, 1), order);
    check(square_layer(1, 1, 70, 130, 5, 3, 2), order);
    check(square_layer(2, 1, 3, 9, 36, 3, 1), order);
    check(square_layer(1, 1, 3, 17, 20, 7, 2), order);
    check(square_layer(3, 1, 70, 33, 9, 1, 2), order);
  }
}

TEST_F(ConvolutionTest, MapsSmallerThanTheWindow) {
  for (const int64_t size : {1, 2}) {
    for (const int64_t stride : {1, 2}) {
      check(square_layer(7, 1, 70, 20, size, 3, stride), Order::kChannelsLast);
    }
  }
}

TEST_F(ConvolutionTest, EmptySumsGiveTheBias) {
  check(square_layer(0, 1, 3, 4, 5, 3, 1), Order::kChannelsFirst);
  check(square_layer(2, 1, 0, 4, 5, 3, 1), Order::kChannelsFirst);
  check(square_layer(0, 8, 1, 1, 5, 3, 1), Order::kChannelsLast);
}

TEST_F(ConvolutionTest, HalvesAndIntegers) {
  for (const DType dtype : {DType::kFloat16, DType::kBFloat16, DType::kInt32}) {
    for (int i = 0; i < 6; ++i) check(random_layer(one_of({1, 5}), 2, 2), any_order(), dtype);
  }
}

TEST_F(ConvolutionTest, WinogradOnRaggedTilesAndAnyPadding) {
  for (int i = 0; i < 12 && !HasFailure(); ++i) {
    Layer layer = square_layer(between(1, 2), 1, between(16, 35), between(16, 35), 1, 3, 1);
    for (const int dim : {0, 1}) {
      layer.window.padding[dim] = between(0, 3);
      layer.input_sizes[dim] = between(3, 9);
      layer.output_sizes[dim] = layer.input_sizes[dim] + between(-2, 4);
    }
    check_winograd(layer);
  }
}

TEST_F(ConvolutionTest, WinogradInBlocksOfFilters) {
  check_winograd(square_layer(1, 1, 460, 195, 2, 3, 1));
}

TEST_F(ConvolutionTest, WinogradInAChunkForEachThread) {
  check_winograd(square_layer(6, 1, 32, 32, 36, 3, 1));
}

TEST_F(ConvolutionTest, WinogradInSeveralChunksOfAnyLayout) {
  const Layer layer = square_layer(3, 1, 33, 40, 45, 3, 1);
  for (const Target target : kTargets) {
    const ConvolutionCall call = call_for(layer, target, Order::kAny, DType::kFloat32);
    ASSERT_TRUE(winograd::is_faster(call));
    expect_on_every_target([&] { run(call); }, target_of(call), naive_convolution(call, layer),
                           kWinogradTolerance);
  }
}

TEST_F(ConvolutionTest, RoundingIgnoresTheThreadCount) {
  for (const Layer& layer :
       {square_layer(4, 1, 70, 40, 25, 3, 1), square_layer(4, 1, 9, 40, 25, 3, 2),
        square_layer(4, 44, 1, 1, 25, 3, 1)}) {
    for (const Target target : kTargets) {
      const ConvolutionCall call =
          call_for(layer, target, Order::kChannelsLast, DType::kFloat32, 0.37);
      expect_same_on_any_threads([&] { run(call); }, target_of(call));
    }
  }
}

}  // namespace
}  // namespace trivet::cpu
