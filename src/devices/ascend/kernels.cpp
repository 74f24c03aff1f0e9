#include "devices/ascend/kernels.h"

#include <algorithm>

#include "kernel/call_operands.h"
#include "tensor/operand_views.h"

namespace trivet::ascend {
namespace {

// A gather or a scatter of whole rows, which is what aclnn has: `rows[i]` is `table[index[i]]`.
struct RowIndexing {
  Operand table;
  Operand index;
  Operand rows;
};

// The flat form is one of these, with rows of one element, and an embedding is another.
std::optional<RowIndexing> as_rows(const Operand& indexed, List<Operand> indices,
                                   const Operand& plain) {
  if (indices.size() != 1) return std::nullopt;
  Shape across;  // the dims that go from row to row
  Shape along;
  Operand table = indexed.restrided({indexed.sizes[0]}, {indexed.strides[0]});
  Operand index = indices[0].restrided({}, {});
  const auto append = [&](Operand& operand, int64_t dim, int64_t stride) {
    operand.sizes.push_back(plain.sizes[dim]);
    operand.strides.push_back(stride);
  };
  for (int64_t dim = 0; dim < plain.rank(); ++dim) {
    if (plain.sizes[dim] == 1 || indexed.strides[dim + 1] == 0) {
      across.push_back(dim);
      append(index, dim, indices[0].strides[dim]);
    } else if (indices[0].strides[dim] == 0) {
      along.push_back(dim);
      append(table, dim, indexed.strides[dim + 1]);
    } else {
      return std::nullopt;
    }
  }
  const int64_t count = index.numel();
  const int64_t width = plain.numel() / count;
  const auto flat_table = table.view({table.sizes[0], width});
  const auto flat_index = index.view({count});
  const auto rows = plain.permute(join({across, along})).view({count, width});
  if (!flat_table || !flat_index || !rows || !table.is_dense()) return std::nullopt;
  return RowIndexing{*flat_table, *flat_index, *rows};
}

// Whether the output has the sizes that equal padding on both sides gives.
bool is_evenly_padded(const Window& window, const Operand& input, const Operand& output,
                      bool ceil_mode = false) {
  for (size_t i = 0; i < window.size.size(); ++i) {
    const int64_t padding = window.padding[i];
    const int64_t stride = window.stride[i];
    const int64_t last = input.sizes[i + 2] + padding - 1;
    const int64_t room = last + padding - window.dilation[i] * (window.size[i] - 1);
    const int64_t steps =
        ceil_mode ? std::min(ceil_div(room, stride), last / stride) : room / stride;
    if (padding < 0 || room < 0 || output.sizes[i + 2] != steps + 1) return false;
  }
  return true;
}

Refusal attribute(const char* reason) { return {Limit::kAttribute, reason}; }

class Decliner {
 public:
  explicit Decliner(const CubeMath& math) : math_(math) {}

  std::optional<Refusal> operator()(const GatherCall& call) const {
    return unless_rows(as_rows(call.source, call.indices, call.output));
  }

  std::optional<Refusal> operator()(const ScatterCall& call) const {
    if (call.reducer && call.destination.dtype == DType::kFloat64) {
      return Refusal{Limit::kDType, "arithmetic in float64 is not supported"};
    }
    return unless_rows(as_rows(call.destination, call.indices, call.updates));
  }

  std::optional<Refusal> operator()(const MatmulCall& call) const {
    return unless_on_cube(call.output, math_.matmul);
  }

  std::optional<Refusal> operator()(const ConvolutionCall& call) const {
    if (!is_evenly_padded(call.window, call.input, call.output)) {
      return attribute("the padding must be the same on both sides");
    }
    const IntList image = IntList(call.input.sizes).drop_first(2);
    if (image.back() > 4096 || std::ranges::max(image) > 100'000) {
      return attribute("an image must be at most 100000 high and 4096 wide");
    }
    return unless_on_cube(call.output, math_.convolution);
  }

  std::optional<Refusal> operator()(const PoolCall& call) const {
    const Window& window = call.window;
    if (call.kind != PoolCall::Kind::kMax || window.size.size() != 2) {
      return attribute("only a 2-D max pool has a kernel");
    }
    for (const bool ceil_mode : {false, true}) {
      if (is_evenly_padded(window, call.input, call.output, ceil_mode) &&
          window.padding[0] <= window.size[0] / 2 && window.padding[1] <= window.size[1] / 2) {
        return std::nullopt;
      }
    }
    return attribute("the padding must be the same on both sides, and at most half a window");
  }

  std::optional<Refusal> operator()(const auto& /*call*/) const { return std::nullopt; }

 private:
  static std::optional<Refusal> unless_rows(const std::optional<RowIndexing>& rows) {
    if (rows) return std::nullopt;
    return Refusal{Limit::kStrides, "one index must select whole rows"};
  }

  static std::optional<Refusal> unless_on_cube(const Operand& output, std::optional<int8_t> math) {
    if (math || output.dtype != DType::kFloat32) return std::nullopt;
    return attribute("the precision mode keeps float32, which the matrix unit lacks");
  }

  const CubeMath& math_;
};

class Runner {
 public:
  Runner(const Launcher& launcher, const CubeMath& math) : launcher_(launcher), math_(math) {}

  void operator()(const MapCall& call) const { run_map(launcher_, call); }
  void operator()(const ReduceCall& call) const { run_reduce(launcher_, call); }

  void operator()(const ArgReduceCall& call) const {
    const Operand values = launcher_.result_for(call.values, call.indices.sizes, call.input.dtype);
    launcher_.launch(
        call.reducer == Reducer::kMax ? TRIVET_OPERATOR(MaxDim) : TRIVET_OPERATOR(MinDim),
        call.input, call.input.rank() - 1, false, values, call.indices);
    if (call.values.defined()) launcher_.store(values, call.values);
  }

  void operator()(const ScanCall& call) const {
    const DType type = compute_dtype(call.output.dtype);
    const Operand sums = launcher_.result_for(call.output, call.output.sizes, type);
    launcher_.launch(TRIVET_OPERATOR(Cumsum), launcher_.converted(call.input, type),
                     call.input.rank() - 1, acl_dtype(type), sums);
    launcher_.store(sums, call.output);
  }

  void operator()(const SortCall& call) const {
    const Operand& input = call.input;
    const int64_t dim = input.rank() - 1;
    const int64_t kept = call.indices.sizes[dim];
    const Operand values = launcher_.result_for(call.values, input.sizes, input.dtype);
    const Operand indices = launcher_.result_for(call.indices, input.sizes, DType::kInt64);
    launcher_.launch(TRIVET_OPERATOR(Sort), input, true, dim, call.descending, values, indices);
    launcher_.store(values.narrow(dim, 0, kept), call.values);
    launcher_.store(indices.narrow(dim, 0, kept), call.indices);
  }

  void operator()(const GatherCall& call) const {
    const auto [table, index, rows] = *as_rows(call.source, call.indices, call.output);
    launcher_.launch(TRIVET_OPERATOR(IndexSelect), table, 0,
                     launcher_.converted(index, DType::kInt64), rows);
  }

  void operator()(const ScatterCall& call) const {
    const auto [table, index, rows] = *as_rows(call.destination, call.indices, call.updates);
    const int64_t reduce = !call.reducer ? 0 : call.reducer == Reducer::kSum ? 1 : 2;
    const DType dtype = call.reducer ? compute_dtype(table.dtype) : table.dtype;
    const Operand totals = launcher_.converted(table, dtype);
    launcher_.launch(TRIVET_OPERATOR(InplaceScatter), totals, 0,
                     launcher_.converted(index, DType::kInt64).unsqueeze(1).expand(rows.sizes),
                     launcher_.converted(rows, dtype), reduce);
    launcher_.store(totals, table);
  }

  void operator()(const ConcatCall& call) const {
    std::vector<Operand> inputs = call.inputs;
    for (Operand& input : inputs) input = launcher_.converted(input, call.output.dtype);
    launcher_.launch(TRIVET_OPERATOR(Cat), inputs, call.dim, call.output);
  }

  void operator()(const MatmulCall& call) const {
    const Operand& output = call.output;
    const Shape sizes = stacked_sizes(output);
    const Operand product =
        output.view(sizes) ? output : launcher_.empty(output.sizes, output.dtype);
    const Operand a = stacked(call.a, /*may_broadcast=*/true);
    launcher_.launch(TRIVET_OPERATOR(BatchMatMul), a, stacked(call.b, a.sizes[0] == sizes[0]),
                     *product.view(sizes), cube_math(output, math_.matmul));
    call.bias.defined() ? add(product, call.bias, output) : launcher_.store(product, output);
  }

  void operator()(const ConvolutionCall& call) const {
    using enum ConvolutionCall::Target;
    const Window& window = call.window;
    const Image input{call.input};
    const Image weight{call.weight};
    const Image output{call.output};
    const Shape none(window.size.size(), 0);
    const int8_t math = cube_math(call.output, math_.convolution);
    if (call.target == kOutput) {
      const Operand bias =
          call.bias.defined() ? launcher_.converted(call.bias, call.output.dtype) : call.bias;
      return launcher_.launch(TRIVET_OPERATOR(Convolution), input, weight, bias, window.stride,
                              window.padding, window.dilation, false, none, call.groups, output,
                              math);
    }
    const auto backward = [&](const auto& input_gradient, const auto& weight_gradient) {
      launcher_.launch(TRIVET_OPERATOR(ConvolutionBackward), output, input, weight,
                       Shape{call.weight.sizes[0]}, window.stride, window.padding, window.dilation,
                       false, none, call.groups,
                       std::array{call.target == kInput, call.target == kWeight, false}, math,
                       input_gradient, weight_gradient, nullptr);
    };
    call.target == kInput ? backward(input, nullptr) : backward(nullptr, weight);
    if (!call.bias.defined()) return;
    Operand bias = call.bias;
    while (bias.rank() < call.input.rank() - 1) bias = bias.unsqueeze(1);
    add(call.input, bias, call.input);
  }

  void operator()(const PoolCall& call) const {
    const Window& window = call.window;
    const bool ceil_mode = !is_evenly_padded(window, call.input, call.output);
    const Image input{call.input};
    const Image output{call.output};
    if (call.gradient) {
      return launcher_.launch(TRIVET_OPERATOR(MaxPool2dWithIndicesBackward), output, input,
                              Image{launcher_.converted(call.indices, DType::kInt32)}, window.size,
                              window.stride, window.padding, window.dilation, ceil_mode, input);
    }
    const Operand indices = launcher_.result_for(call.indices, call.output.sizes, DType::kInt32);
    launcher_.launch(TRIVET_OPERATOR(MaxPool2dWithIndices), input, window.size, window.stride,
                     window.padding, window.dilation, ceil_mode, output, Image{indices});
    if (call.indices.defined()) launcher_.store(indices, call.indices);
  }

  void operator()(const auto& call) const {
    throw Refused(fmt::format("{} has no kernel", kind_name(call)));
  }

 private:
  static int8_t cube_math(const Operand& output, std::optional<int8_t> for_float32) {
    return output.dtype == DType::kFloat32 ? *for_float32 : int8_t{ACL_CUBE_KEEP_DTYPE};
  }

  static Shape stacked_sizes(const Operand& matrices) {
    const int64_t rows = matrices.sizes[matrices.rank() - 2];
    const int64_t columns = matrices.sizes.back();
    return {matrices.numel() / (rows * columns), rows, columns};
  }

  // With its batch dims as one, which may have a size of 1 if the matrices are all the same.
  Operand stacked(const Operand& matrices, bool may_broadcast) const {
    const Shape sizes = stacked_sizes(matrices);
    if (const std::optional<Operand> view = matrices.view(sizes)) {
      return may_broadcast && view->strides[0] == 0 ? view->narrow(0, 0, 1) : *view;
    }
    return *launcher_.contiguous_copy(matrices, matrices.dtype).view(sizes);
  }

  void add(const Operand& a, const Operand& b, const Operand& output) const {
    constexpr DType kType = DType::kFloat32;
    const Operand sum = launcher_.result_for(output, output.sizes, kType);
    launcher_.launch(TRIVET_OPERATOR(Add), launcher_.converted(a, kType),
                     launcher_.converted(without_repeats(b), kType), Scalar(1), sum);
    launcher_.store(sum, output);
  }

  const Launcher& launcher_;
  const CubeMath& math_;
};

}  // namespace

std::optional<Refusal> decline_call(const Call& call, const CubeMath& math) {
  return std::visit(Decliner(math), call);
}

void run_call(const Launcher& launcher, const Call& call, const CubeMath& math) {
  std::visit(Runner(launcher, math), call);
}

}  // namespace trivet::ascend
