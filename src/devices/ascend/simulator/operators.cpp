// aclnn's operators: what each accepts, and the CPU call that computes it. Integers are accepted
// wherever the card's general-purpose AI CPU would take over from its AI Core.

#include <algorithm>

#include "devices/ascend/simulator/executor.h"
#include "devices/cpu/kernels.h"

namespace trivet::ascend::simulator {
namespace {

void check_sizes(const char* name, const Operand& operand, IntList expected) {
  TRIVET_CHECK(operand.sizes == expected, "{} must have sizes {}, got {}", name, expected,
               operand.sizes);
}

void check_dtype(const char* name, const Operand& operand, DType expected) {
  TRIVET_CHECK(operand.dtype == expected, "{} must be {}, got {}", name, expected, operand.dtype);
}

void check_result(const char* name, const Operand& operand, IntList sizes, DType dtype) {
  check_sizes(name, operand, sizes);
  check_dtype(name, operand, dtype);
}

void check_range(const char* name, IntList values, int64_t lowest, int64_t highest) {
  const auto fits = [&](int64_t value) { return lowest <= value && value <= highest; };
  TRIVET_CHECK(std::ranges::all_of(values, fits), "{} must be in [{}, {}], got {}", name, lowest,
               highest, values);
}

// float64 can be moved and converted, but not computed with.
void check_computable(DType dtype) {
  TRIVET_CHECK(dtype != DType::kFloat64, "the {} has no float64 arithmetic", chip().name);
}

template <class Call>
Work exactly(Call call) {
  return [call = std::move(call)](const Arithmetic&) { cpu::run(call); };
}

template <class Call>
Work accumulating(Call call, std::vector<Operand> inputs, const Operand& output) {
  return [call = std::move(call), inputs = std::move(inputs), output](const Arithmetic& chip) {
    chip.accumulate(inputs, output, [&] { cpu::run(call); });
  };
}

const Program* identity(DType dtype) {
  return &formula_of([](Value x) { return x; }).program(dtype);
}

// ---- Element by element ----

struct Pointwise {
  Formula formula;
  OpcodeDomain domain = OpcodeDomain::kAny;
  bool compares = false;
  bool divides = false;
};

// A formula is never freed, so each is built once.
const Pointwise& pointwise(Opcode opcode) {
  static constinit std::array<std::optional<Pointwise>, kComputingOpcodeCount> known;
  std::optional<Pointwise>& op = known[static_cast<int>(opcode)];
  if (op) return *op;
  const auto apply = [&](List<Value> x) {
    return Values{x.size() == 1 ? Value::apply(opcode, {x[0]})
                                : Value::apply(opcode, {x[0], x[1]})};
  };
  return op.emplace(Pointwise{.formula = Formula(info(opcode).operands, apply),
                              .domain = info(opcode).domain,
                              .compares = opcode >= Opcode::kEqual && opcode <= Opcode::kLessEqual,
                              .divides = opcode == Opcode::kFloorDiv || opcode == Opcode::kFmod});
}

// A card gives some value for an integer divided by zero, where the CPU's kernel throws.
Operand without_zeros(const Operand& divisor) {
  const Formula replace = formula_of([](Value x) { return fn::select(x == 0, 1, x); });
  Operand result = Operand::empty(divisor.sizes, divisor.dtype, kCpu);
  cpu::run(MapCall{&replace.program(divisor.dtype), {divisor}, {result}});
  return result;
}

Work elementwise(const Pointwise& op, DType dtype, const MapInputs& inputs, const Operand& out) {
  check_computable(dtype);
  const bool is_in_domain = op.domain == OpcodeDomain::kAny ||
                            (op.domain == OpcodeDomain::kFloating) == is_floating(dtype);
  TRIVET_CHECK(is_in_domain, "{} is not supported", dtype);
  Shape sizes;
  for (const MapInput& input : inputs) sizes = broadcast_shapes(sizes, input.operand.sizes);
  check_result("out", out, sizes, op.compares ? DType::kBool : dtype);
  if (out.numel() == 0) return [](const Arithmetic&) {};
  return [op, dtype, inputs, out](const Arithmetic& chip) {
    MapInputs operands = inputs;
    if (op.divides && !is_floating(dtype)) operands[1] = without_zeros(inputs[1].operand);
    chip.map(op.formula, dtype, operands, out);
  };
}

Work unary(Arguments& read, const Pointwise& op, const aclTensor* self, aclTensor* out) {
  read.takes_empty_tensors = true;
  const Operand x = read.input(self);
  return elementwise(op, x.dtype, {x}, read.output(out));
}

Work binary(Arguments& read, const Pointwise& op, const aclTensor* self, const aclTensor* other,
            aclTensor* out, const aclScalar* alpha = nullptr) {
  read.takes_empty_tensors = true;
  MapInputs inputs{read.input(self), read.input(other)};
  const DType dtype = promote_types(inputs[0].operand.dtype, inputs[1].operand.dtype);
  if (op.formula.input_count() == 3) inputs.push_back(Arguments::scalar(alpha));
  return elementwise(op, dtype, inputs, read.output(out));
}

Work add(Arguments& read, const aclTensor* self, const aclTensor* other, const aclScalar* alpha,
         aclTensor* out) {
  const Formula formula = formula_of([](Value a, Value b, Value scale) { return a + scale * b; });
  return binary(read, {formula}, self, other, out, alpha);
}

Work subtract(Arguments& read, const aclTensor* self, const aclTensor* other,
              const aclScalar* alpha, aclTensor* out) {
  const Formula formula = formula_of([](Value a, Value b, Value scale) { return a - scale * b; });
  return binary(read, {formula}, self, other, out, alpha);
}

Work where(Arguments& read, const aclTensor* condition, const aclTensor* self,
           const aclTensor* other, aclTensor* out) {
  read.takes_empty_tensors = true;
  const Formula formula = formula_of([](Value c, Value a, Value b) { return fn::select(c, a, b); });
  const MapInputs inputs{read.input(condition), read.input(self), read.input(other)};
  check_dtype("condition", inputs[0].operand, DType::kBool);
  const DType dtype = promote_types(inputs[1].operand.dtype, inputs[2].operand.dtype);
  return elementwise({formula}, dtype, inputs, read.output(out));
}

// ---- Moving ----

Work copy(Arguments& read, aclTensor* self, const aclTensor* source) {
  const Operand to = read.output(self);
  const Operand from = read.input(source);
  TRIVET_CHECK(broadcasts_to(from.sizes, to.sizes), "src must broadcast to {}, got {}", to.sizes,
               from.sizes);
  return [from, to](const Arithmetic& chip) { chip.convert(from, to); };
}

Work fill(Arguments& read, aclTensor* self, const aclScalar* scalar) {
  const Operand to = read.output(self);
  const Scalar value = Arguments::scalar(scalar);
  value.check_fits(to.dtype);
  return [value, to](const Arithmetic&) { cpu::fill(value, to); };
}

Work arange(Arguments& read, const aclScalar* start, const aclScalar* end, const aclScalar* step,
            aclTensor* out) {
  const Operand to = read.output(out);
  TRIVET_CHECK(is_integer(to.dtype), "only a range of integers is simulated, got {}", to.dtype);
  const int64_t first = Arguments::scalar(start).to_int();
  const int64_t length = Arguments::scalar(end).to_int() - first;
  const int64_t stride = Arguments::scalar(step).to_int();
  TRIVET_CHECK(stride != 0 && (length > 0) == (stride > 0), "a step of {} never covers {}", stride,
               length);
  check_sizes("out", to, {ceil_div(std::abs(length), std::abs(stride))});
  return exactly(MapCall{identity(to.dtype), {MapInput::counter(to.sizes, {stride}, first)}, {to}});
}

Work cat(Arguments& read, const aclTensorList* tensors, int64_t dim, aclTensor* out) {
  ConcatCall call{read.inputs(tensors), 0, read.output(out)};
  TRIVET_CHECK(call.output.rank() > 0, "out must have dims");
  call.dim = wrap_dim(dim, call.output.rank());
  Shape sizes = call.output.sizes;
  int64_t total = 0;
  for (const Operand& piece : call.inputs) {
    if (piece.rank() == call.output.rank()) sizes[call.dim] = piece.sizes[call.dim];
    check_result("each tensor", piece, sizes, call.output.dtype);
    total += sizes[call.dim];
  }
  sizes[call.dim] = total;
  check_sizes("out", call.output, sizes);
  return exactly(std::move(call));
}

// ---- Along dims ----

Operand with_dim_last(const Operand& operand, int64_t dim) {
  if (operand.rank() == 0) return operand.unsqueeze(0);
  Shape order = all_dims(operand.rank());
  std::rotate(order.begin() + dim, order.begin() + dim + 1, order.end());
  return operand.permute(order);
}

// Checks a reduction's output, and views it with a 1 for each reduced dim.
Operand reduced(const Operand& input, IntList dims, bool keep_dims, const Operand& out,
                DType dtype) {
  Shape kept = input.sizes;
  Shape dropped;
  for (int64_t dim = 0; dim < input.rank(); ++dim) {
    if (dims.empty() || std::ranges::count(dims, dim) > 0) {
      kept[dim] = 1;
    } else {
      dropped.push_back(kept[dim]);
    }
  }
  check_result("a reduction's result", out, keep_dims ? kept : dropped, dtype);
  return *out.view(kept);
}

Operand computable_input(Arguments& read, const aclTensor* self) {
  read.needs_workspace = true;
  Operand input = read.input(self);
  check_computable(input.dtype);
  return input;
}

Work reduce(Arguments& read, Reducer reducer, const aclTensor* self, const aclIntArray* dims,
            bool keep_dims, std::optional<aclDataType> result_dtype, aclTensor* out) {
  const Operand input = computable_input(read, self);
  const DType dtype = result_dtype ? Arguments::dtype(*result_dtype) : input.dtype;
  check_computable(dtype);
  const Shape wrapped = wrap_dims(Arguments::integers(dims), input.rank());
  const Operand result = reduced(input, wrapped, keep_dims, read.output(out), dtype);
  const ReduceCall call{identity(dtype), input.sizes, {input}, {{result, reducer}}};
  return reducer == Reducer::kSum ? accumulating(call, {input}, result) : exactly(call);
}

Work find_extreme(Arguments& read, Reducer reducer, const aclTensor* self, int64_t dim,
                  bool keep_dim, aclTensor* out, aclTensor* indices) {
  const Operand input = computable_input(read, self);
  dim = wrap_dim(dim, input.rank());
  const auto result = [&](aclTensor* tensor, DType dtype) {
    const Operand kept = reduced(input, {dim}, keep_dim, read.output(tensor), dtype);
    return kept.rank() == 0 ? kept : kept.select(dim, 0);
  };
  return exactly(ArgReduceCall{with_dim_last(input, dim), reducer, result(out, input.dtype),
                               result(indices, DType::kInt64)});
}

Work cumsum(Arguments& read, const aclTensor* self, int64_t dim, aclDataType dtype,
            aclTensor* out) {
  const Operand input = computable_input(read, self);
  const Operand result = read.output(out);
  dim = wrap_dim(dim, input.rank());
  check_result("out", result, input.sizes, Arguments::dtype(dtype));
  check_computable(result.dtype);
  const ScanCall call{with_dim_last(input, dim), Reducer::kSum, with_dim_last(result, dim)};
  return accumulating(call, {input}, result);
}

Work sort(Arguments& read, const aclTensor* self, int64_t dim, bool descending, aclTensor* values,
          aclTensor* indices) {
  const Operand input = computable_input(read, self);
  dim = wrap_dim(dim, input.rank());
  const auto result = [&](const char* name, aclTensor* tensor, DType dtype) {
    const Operand operand = read.output(tensor);
    check_result(name, operand, input.sizes, dtype);
    return with_dim_last(operand, dim);
  };
  return exactly(SortCall{with_dim_last(input, dim), descending,
                          result("valuesOut", values, input.dtype),
                          result("indicesOut", indices, DType::kInt64)});
}

// ---- By index. An index that is out of range is a fault of the stream. ----

Operand read_index(Arguments& read, const aclTensor* tensor) {
  Operand index = read.input(tensor);
  TRIVET_CHECK(index.dtype == DType::kInt32 || index.dtype == DType::kInt64,
               "index must be int32 or int64, got {}", index.dtype);
  return index;
}

// As a gather or a scatter takes it: `dim` first, and then the sizes of the index.
Operand indexed_along(const Operand& operand, int64_t dim, IntList index_sizes) {
  Shape strides = operand.strides;
  strides[dim] = 0;
  return operand.restrided(join({{operand.sizes[dim]}, index_sizes}),
                           join({{operand.strides[dim]}, strides}));
}

Work index_select(Arguments& read, const aclTensor* self, int64_t dim, const aclTensor* positions,
                  aclTensor* out) {
  const Operand source = read.input(self);
  const Operand index = read_index(read, positions);
  const Operand result = read.output(out);
  TRIVET_CHECK(source.rank() > 0 && index.rank() == 1,
               "self must have dims and index must have one, got {} and {}", source.sizes,
               index.sizes);
  dim = wrap_dim(dim, source.rank());
  Shape sizes = source.sizes;
  sizes[dim] = index.sizes[0];
  check_result("out", result, sizes, source.dtype);
  Shape steps(source.rank(), 0);
  steps[dim] = index.strides[0];
  return exactly(GatherCall{
      indexed_along(source, dim, sizes), {index.restrided(sizes, steps)}, {.dims = {dim}}, result});
}

Work scatter(Arguments& read, aclTensor* self, int64_t dim, const aclTensor* positions,
             const aclTensor* updates, int64_t reduction) {
  const Operand target = read.output(self);
  const Operand index = read_index(read, positions);
  const Operand source = read.input(updates);
  check_range("reduce", {reduction}, 0, 2);
  check_dtype("src", source, target.dtype);
  dim = wrap_dim(dim, target.rank());
  bool fits = target.rank() > 0 && index.rank() == target.rank() && source.rank() == target.rank();
  for (int64_t at = 0; fits && at < index.rank(); ++at) {
    const int64_t size = index.sizes[at];
    fits = size <= source.sizes[at] && (at == dim || size <= target.sizes[at]);
  }
  TRIVET_CHECK(fits, "index must fit in src, and in self except along dim {}, got {}, {} and {}",
               dim, index.sizes, source.sizes, target.sizes);
  ScatterCall call{.updates = source.restrided(index.sizes, source.strides),
                   .indices = {index},
                   .rule = {.dims = {dim}},
                   .destination = indexed_along(target, dim, index.sizes)};
  if (reduction == 0) return exactly(call);
  check_computable(target.dtype);
  call.reducer = reduction == 1 ? Reducer::kSum : Reducer::kProduct;
  return accumulating(call, {target, call.updates}, target);
}

// ---- On the matrix unit ----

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

Operand read_image(Arguments& read, const aclTensor* tensor, bool is_written = false) {
  static constexpr std::array kFormats{ACL_FORMAT_NCL, ACL_FORMAT_NCHW, ACL_FORMAT_NCDHW};
  Operand image = is_written ? read.output(tensor) : read.input(tensor);
  TRIVET_CHECK(image.rank() >= 3 && image.rank() <= 5 &&
                   Arguments::format(tensor) == kFormats[image.rank() - 3],
               "the format must be NCL, NCHW or NCDHW, by the rank, got {} for sizes {}",
               static_cast<int>(Arguments::format(tensor)), image.sizes);
  return image;
}

struct WindowArguments {
  const aclIntArray* stride;
  const aclIntArray* padding;
  const aclIntArray* dilation;
};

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

// With `is_gradient` it reads the output and the indices, and writes the input.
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

}  // namespace
}  // namespace trivet::ascend::simulator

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
