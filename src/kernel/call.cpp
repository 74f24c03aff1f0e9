#include "kernel/call.h"

#include "kernel/call_operands.h"

namespace trivet {
namespace {

template <class Kind, class... Kinds>
concept OneOf = (std::same_as<Kind, Kinds> || ...);

class Collector {
 public:
  explicit Collector(CallOperands& found) : found_(found) {}

  void operator()(MapCall& call) {
    read(call.inputs);
    for (Operand& output : call.outputs) write(output);
  }
  void operator()(ReduceCall& call) {
    read(call.inputs);
    for (ReduceCall::Output& output : call.outputs) write(output.operand);
  }
  void operator()(ArgReduceCall& call) { read(call.input).write(call.values, call.indices); }
  void operator()(ScanCall& call) { read(call.input).write(call.output); }
  void operator()(GatherCall& call) {
    read(call.source).write(call.output);
    for (Operand& index : call.indices) read(index);
  }
  void operator()(ScatterCall& call) {
    read(call.updates).write(call.destination);
    for (Operand& index : call.indices) read(index);
  }
  void operator()(SortCall& call) { read(call.input).write(call.values, call.indices); }
  void operator()(MatmulCall& call) {
    read(call.a, call.b, call.bias).write(call.output);
    if (call.epilogue) (*this)(*call.epilogue);
  }
  void operator()(ConcatCall& call) {
    for (Operand& input : call.inputs) read(input);
    write(call.output);
  }
  void operator()(ConvolutionCall& call) {
    using enum ConvolutionCall::Target;
    read_or_write(call.input, call.target == kInput);
    read_or_write(call.output, call.target == kOutput);
    read_or_write(call.weight, call.target == kWeight);
    read(call.bias);
    if (call.epilogue) (*this)(*call.epilogue);
  }
  void operator()(PoolCall& call) {
    read_or_write(call.input, call.gradient);
    read_or_write(call.output, !call.gradient);
    read_or_write(call.indices, !call.gradient);
  }
  void operator()(OneOf<NormCall, BatchNormCall> auto& call) {
    read(call.input, call.weight, call.bias).write(call.output, call.mean, call.inverse_std);
  }
  void operator()(OneOf<NormGradientCall, BatchNormGradientCall> auto& call) {
    read(call.output_gradient, call.input, call.weight, call.mean, call.inverse_std);
    write(call.input_gradient, call.weight_gradient, call.bias_gradient);
  }
  void operator()(SoftmaxCall& call) { read(call.input).write(call.output); }
  void operator()(SoftmaxGradientCall& call) {
    read(call.output_gradient, call.output).write(call.input_gradient);
  }
  void operator()(AttentionCall& call) {
    read(call.attention).write(call.output, call.log_sum_exp);
  }
  void operator()(AttentionGradientCall& call) {
    read(call.attention).read(call.output, call.log_sum_exp, call.output_gradient);
    write(call.query_gradient, call.key_gradient, call.value_gradient);
  }

 private:
  void read_or_write(Operand& operand, bool is_written) {
    if (!operand.defined()) return;
    if (is_written) {
      found_.outputs.push_back(&operand);
    } else {
      found_.inputs.push_back(&operand);
    }
  }
  Collector& read(std::same_as<Operand> auto&... operands) {
    (read_or_write(operands, false), ...);
    return *this;
  }
  void read(MapInputs& inputs) {
    for (MapInput& input : inputs) read(input.operand);
  }
  Collector& read(Attention& attention) {
    return read(attention.query, attention.key, attention.value, attention.mask);
  }
  void write(std::same_as<Operand> auto&... operands) { (read_or_write(operands, true), ...); }

  CallOperands& found_;
};

}  // namespace

MapInput MapInput::counter(IntList sizes, IntList steps, int64_t start) {
  MapInput input(Operand{nullptr, DType::kInt64, start, sizes, steps});
  input.kind = Kind::kCounter;
  return input;
}

MapInput MapInput::index_along(IntList sizes, int64_t dim) {
  Shape steps(sizes.size(), 0);
  steps[dim] = 1;
  return counter(sizes, steps);
}

CallOperands::CallOperands(Call& call) { std::visit(Collector(*this), call); }

double multiply_adds(const Call& call) {
  const auto times = [](const Operand& operand, int64_t factor) {
    return static_cast<double>(operand.numel()) * static_cast<double>(factor);
  };
  const auto of_attention = [&](const Attention& attention) {
    return 2 * times(attention.query, attention.key.sizes[2]);
  };
  if (const auto* matmul = std::get_if<MatmulCall>(&call)) {
    return times(matmul->output, matmul->a.sizes.back());
  }
  if (const auto* convolution = std::get_if<ConvolutionCall>(&call)) {
    return times(convolution->output, product(IntList(convolution->weight.sizes).drop_first(1)));
  }
  if (const auto* forward = std::get_if<AttentionCall>(&call)) {
    return of_attention(forward->attention);
  }
  const auto* gradient = std::get_if<AttentionGradientCall>(&call);
  return gradient != nullptr ? 2.5 * of_attention(gradient->attention) : 0;
}

const char* kind_name(const Call& call) {
  static constexpr auto kNames = std::to_array(
      {"map", "reduce", "arg-reduce", "scan", "gather", "scatter", "sort", "matmul", "concat",
       "convolution", "pool", "norm", "norm gradient", "softmax", "softmax gradient", "attention",
       "attention gradient", "batch norm", "batch norm gradient"});
  static_assert(kNames.size() == std::variant_size_v<Call>);
  return kNames[call.index()];
}

}  // namespace trivet
