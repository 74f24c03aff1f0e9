// The operators of the matrix unit, and pooling, which shares a convolution's rules for windows.

#include "devices/ascend/simulator/checks.h"
#include "devices/ascend/simulator/operators.h"

namespace trivet::ascend::simulator {
namespace {

CubeInput cube_input(Arguments& read, DType dtype, int8_t math_type) {
  read.needs_workspace = true;
  check_range("cubeMathType", {math_type}, ACL_CUBE_KEEP_DTYPE, ACL_CUBE_USE_HF32);
  TRIVET_CHECK(is_half(dtype) || dtype == DType::kFloat32, "the matrix unit has no {}", dtype);
  TRIVET_CHECK(dtype != DType::kBFloat16 || math_type != ACL_CUBE_USE_FP16,
               "cubeMathType USE_FP16 does not take bfloat16");
  if (is_half(dtype)) return CubeInput::kUnchanged;
  if (math_type == ACL_CUBE_USE_FP16) return CubeInput::kFloat16;
  if (chip().cube_takes_float32) {
    return math_type == ACL_CUBE_KEEP_DTYPE ? CubeInput::kUnchanged : CubeInput::kHf32;
  }
  TRIVET_CHECK(math_type == ACL_CUBE_ALLOW_FP32_DOWN_PRECISION,
               "the {} multiplies float32 only as float16, which cubeMathType {} forbids",
               chip().name, math_type);
  return CubeInput::kFloat16;
}

Operand read_image(Arguments& read, const aclTensor* tensor, bool is_written = false) {
  static constexpr std::array kFormats{ACL_FORMAT_NCL, ACL_FORMAT_NCHW, ACL_FORMAT_NCDHW};
  Operand image = is_written ? read.output(tensor) : read.input(tensor);
  TRIVET_CHECK(image.rank() >= 3 && image.rank() <= 5 &&
                   Arguments::format(tensor) == kFormats[image.rank() - 3],
               "the format must be NCL, NCHW or NCDHW, by the rank, got {} for sizes {}",
               static_cast<int>(Arguments::format(tensor)), image.sizes);
  return image;
}

Window read_window(const Operand& image, IntList size, const WindowArguments& arguments) {
  Window window{size, Arguments::integers(arguments.stride), Arguments::integers(arguments.padding),
                Arguments::integers(arguments.dilation)};
  for (const Shape* values : {&window.size, &window.stride, &window.padding, &window.dilation}) {
    TRIVET_CHECK(std::ssize(*values) == image.rank() - 2,
                 "a window over sizes {} needs {} values in each attribute, got {}", image.sizes,
                 image.rank() - 2, *values);
  }
  check_range("the kernel's size", window.size, 1, kLargestKernel);
  check_range("stride", window.stride, 1, kLargestStride);
  check_range("padding", window.padding, 0, kLargestPadding);
  check_range("dilation", window.dilation, 1, kLargestDilation);
  return window;
}

Shape windowed_sizes(const Operand& image, int64_t channels, const Window& window, bool ceil_mode) {
  Shape sizes{image.sizes[0], channels};
  for (size_t dim = 0; dim < window.size.size(); ++dim) {
    const int64_t stride = window.stride[dim];
    const int64_t end = image.sizes[dim + 2] + window.padding[dim];
    const int64_t reach = window.dilation[dim] * (window.size[dim] - 1) + 1;
    const int64_t room = end + window.padding[dim] - reach + (ceil_mode ? stride - 1 : 0);
    TRIVET_CHECK(room >= 0, "a window of {} does not fit in {}", window.size, image.sizes);
    const bool last_starts_in_padding = ceil_mode && room / stride * stride >= end;
    sizes.push_back(room / stride + (last_starts_in_padding ? 0 : 1));
  }
  return sizes;
}

// Completes and checks a call whose target, operands and groups are set.
Work convolve(Arguments& read, ConvolutionCall call, const WindowArguments& window,
              int8_t math_type) {
  const Operand& input = call.input;
  const Operand& weight = call.weight;
  call.window = read_window(input, IntList(weight.sizes).drop_first(2), window);
  if (input.rank() == 4) {
    check_range("the input's height", {input.sizes[2]}, 1, kTallestImage);
    check_range("the input's width", {input.sizes[3]}, 1, kWidestImage);
  }
  TRIVET_CHECK(call.groups > 0 && weight.sizes[0] % call.groups == 0 &&
                   weight.sizes[1] * call.groups == input.sizes[1],
               "a weight of {} in {} groups does not match an input of {}", weight.sizes,
               call.groups, input.sizes);
  check_dtype("weight", weight, input.dtype);
  check_result("output", call.output, windowed_sizes(input, weight.sizes[0], call.window, false),
               input.dtype);
  if (call.bias.defined()) check_result("bias", call.bias, {weight.sizes[0]}, input.dtype);
  const CubeInput precision = cube_input(read, input.dtype, math_type);

  return [call = std::move(call), precision](const Arithmetic& chip) {
    ConvolutionCall rounded = call;
    std::array operands{&rounded.output, &rounded.input, &rounded.weight};  // as in Target
    std::swap(operands[0], operands[static_cast<int>(call.target)]);
    const auto [target, a, b] = operands;
    *a = chip.rounded(*a, precision);
    *b = chip.rounded(*b, precision);
    chip.accumulate({*a, *b, call.bias}, *target, [&] { cpu::run(rounded); });
  };
}

}  // namespace

// ---- On the matrix unit ----

Work batch_matmul(Arguments& read, const aclTensor* self, const aclTensor* other, aclTensor* out,
                  int8_t math_type) {
  const Operand a = read.input(self);
  const Operand b = read.input(other);
  const Operand result = read.output(out);
  TRIVET_CHECK(a.rank() == 3 && b.rank() == 3 && a.sizes[2] == b.sizes[1],
               "the operands must be [b, m, k] and [b, k, n], got {} and {}", a.sizes, b.sizes);
  const int64_t batches = broadcast_shapes({a.sizes[0]}, {b.sizes[0]})[0];
  check_dtype("mat2", b, a.dtype);
  check_result("out", result, {batches, a.sizes[1], b.sizes[2]}, a.dtype);
  const CubeInput precision = cube_input(read, a.dtype, math_type);
  return [a, b, result, batches, precision](const Arithmetic& chip) {
    const auto factor = [&](const Operand& x) {
      return chip.rounded(x, precision).expand({batches, x.sizes[1], x.sizes[2]});
    };
    const MatmulCall call{.a = factor(a), .b = factor(b), .output = result};
    chip.accumulate({a, b}, result, [&] { cpu::run(call); });
  };
}

// ---- Windows ----

Work convolution(Arguments& read, const aclTensor* input, const aclTensor* weight,
                 const aclTensor* bias, const WindowArguments& window, bool transposed,
                 int64_t groups, aclTensor* output, int8_t math_type) {
  TRIVET_CHECK(!transposed, "a transposed convolution is not simulated");
  return convolve(read,
                  {.target = ConvolutionCall::Target::kOutput,
                   .input = read_image(read, input),
                   .weight = read_image(read, weight),
                   .output = read_image(read, output, /*is_written=*/true),
                   .bias = bias != nullptr ? read.input(bias) : Operand(),
                   .groups = groups},
                  window, math_type);
}

Work convolution_gradient(Arguments& read, const aclTensor* output_gradient, const aclTensor* input,
                          const aclTensor* weight, const WindowArguments& window, bool transposed,
                          int64_t groups, const aclBoolArray* output_mask, int8_t math_type,
                          aclTensor* input_gradient, aclTensor* weight_gradient) {
  using enum ConvolutionCall::Target;
  const std::vector<bool> mask = Arguments::flags(output_mask);
  TRIVET_CHECK(!transposed && mask.size() == 3 && mask[0] != mask[1] && !mask[2],
               "only the input's or the weight's gradient of a plain convolution is simulated");
  ConvolutionCall call{.target = mask[0] ? kInput : kWeight,
                       .input = read_image(read, input),
                       .weight = read_image(read, weight),
                       .output = read_image(read, output_gradient),
                       .groups = groups};
  Operand& target = mask[0] ? call.input : call.weight;
  const Operand gradient =
      read_image(read, mask[0] ? input_gradient : weight_gradient, /*is_written=*/true);
  check_result("the gradient", gradient, target.sizes, target.dtype);
  target = gradient;
  return convolve(read, std::move(call), window, math_type);
}

Work max_pool(Arguments& read, bool is_gradient, const aclTensor* input, const aclIntArray* size,
              const WindowArguments& window, bool ceil_mode, const aclTensor* output,
              const aclTensor* indices) {
  TRIVET_CHECK(chip().pools_with_indices, "the {} has no max pooling with indices", chip().name);
  PoolCall call{.kind = PoolCall::Kind::kMax,
                .gradient = is_gradient,
                .input = read_image(read, input, is_gradient),
                .output = read_image(read, output, !is_gradient),
                .indices = read_image(read, indices, !is_gradient)};
  const DType dtype = call.input.dtype;
  TRIVET_CHECK(call.input.rank() == 4 && (dtype == DType::kFloat16 || dtype == DType::kFloat32),
               "self must be float16 or float32 with 4 dims, got {} {}", dtype, call.input.sizes);
  call.window = read_window(call.input, Arguments::integers(size), window);
  check_range("dilation", call.window.dilation, 1, 1);
  check_range("the kernel's area", {product(call.window.size)}, 1, kLargestPoolArea);
  for (const int dim : {0, 1}) {
    check_range("padding", {call.window.padding[dim]}, 0, call.window.size[dim] / 2);
  }
  const Shape sizes = windowed_sizes(call.input, call.input.sizes[1], call.window, ceil_mode);
  check_result("out", call.output, sizes, dtype);
  check_result("indices", call.indices, sizes, DType::kInt32);
  return exactly(std::move(call));
}

}  // namespace trivet::ascend::simulator
