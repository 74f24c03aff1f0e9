#include "model/mindir/read/operation.h"

#include <algorithm>
#include <cctype>

#include "kernel/host.h"
#include "ops/copy.h"

namespace trivet::model::mindir {
namespace {

// Longer than any list of sizes or of pieces that a model has use for.
constexpr int64_t kLongestList = 1 << 12;

// Operators that take what an op takes, in its order. Most are those behind MindSpore's `mint`.
struct Namesake {
  std::string_view names;
  std::string_view op;
  std::string_view parameters = {};  // empty: all the inputs, as they are
};

constexpr auto kNamesakes = std::to_array<Namesake>({
    {"AddExt AddScalar TensorAdd AddV2 ScalarAdd", "add"},
    {"SubExt SubScalar ScalarSub", "sub"},
    {"Muls ScalarMul", "mul"},
    {"RealDiv Divs ScalarDiv", "div"},
    {"FloorDivScalar ScalarFloorDiv", "floor_divide"},
    {"RemainderTensorTensor RemainderTensorScalar RemainderScalarTensor ScalarMod", "remainder"},
    {"Mod FmodTensor FmodScalar", "fmod"},
    {"PowTensorScalar PowScalarTensor ScalarPow", "pow"},
    {"ScalarUsub", "neg"},
    {"Inv", "reciprocal"},
    {"Addcmul AddcmulExt", "addcmul"},
    {"Addcdiv AddcdivExt", "addcdiv"},
    {"IsClose", "isclose", "x other rtol atol equal_nan"},
    {"Xlogy XLogYScalarOther XLogYScalarSelf", "xlogy"},
    {"Round Rint", "round"},
    {"Log2", "log2"},
    {"Log10", "log10"},
    {"Exp2", "exp2"},
    {"Atan2Ext", "atan2"},
    {"Lerp LerpScalar", "lerp"},
    {"ClampScalar ClampTensor ClipByValue", "clamp"},
    {"NanToNum", "nan_to_num", "x nan posinf neginf"},
    {"EqScalar ScalarEq scalar_eq", "eq"},
    {"LessScalar ScalarLt scalar_lt", "lt"},
    {"ScalarLe scalar_le", "le"},
    {"ScalarGt scalar_gt", "gt"},
    {"GreaterEqualScalar ScalarGe scalar_ge", "ge"},
    {"BitwiseAndTensor BitwiseAndScalar", "bitwise_and"},
    {"BitwiseOrTensor BitwiseOrScalar", "bitwise_or"},
    {"BitwiseXorTensor BitwiseXorScalar", "bitwise_xor"},
    {"BitwiseNot", "bitwise_not"},
    {"Select SelectV2", "where"},
    {"MaskedFill MaskedFillScalar", "masked_fill"},

    {"Elu EluExt", "elu", "x alpha"},
    {"CeLU", "celu", "x alpha"},
    {"SeLUExt", "selu"},
    {"MishExt", "mish"},
    {"LeakyReLUExt", "leaky_relu"},
    {"PReLU", "prelu"},
    {"Hardtanh", "hardtanh"},
    {"Threshold", "threshold"},
    {"Softplus SoftplusExt", "softplus"},
    {"HShrink", "hardshrink", "x lambd"},
    {"SoftShrink", "softshrink", "x lambd"},
    {"GLU", "glu", "x axis"},
    {"LogSoftmax LogSoftmaxExt", "log_softmax", "x axis dtype"},

    {"MatMulExt BatchMatMulExt Mm Mv Dot", "matmul"},
    {"Addmm", "addmm"},
    {"Baddbmm", "baddbmm"},
    {"Outer", "outer"},
    {"Dense", "linear"},
    {"Embedding", "embedding", "x weight"},
    {"Convolution", "convolution"},
    {"Conv1DExt", "conv1d"},
    {"Conv2DExt", "conv2d"},
    {"Conv3DExt", "conv3d"},
    {"ConvTranspose2D", "conv_transpose2d"},
    {"AvgPool1D", "avg_pool1d"},
    {"AvgPool2D", "avg_pool2d"},
    {"AvgPool3DExt", "avg_pool3d"},
    {"AdaptiveAvgPool1D", "adaptive_avg_pool1d"},
    {"PixelShuffle", "pixel_shuffle"},
    {"ConstantPadND", "constant_pad_nd"},

    {"ReduceMean", "mean", "x axis keep_dims"},
    {"ReduceMax", "amax", "x axis keep_dims"},
    {"ReduceMin", "amin", "x axis keep_dims"},
    {"MeanExt", "mean", "x dim keepdim dtype"},
    {"SumExt", "sum", "x dim keepdim dtype"},
    {"ProdExt", "prod", "x dim keepdim dtype"},
    {"CumsumExt", "cumsum", "x dim dtype"},
    {"Max MaxDim", "max"},
    {"Min MinDim", "min"},
    {"ArgMaxExt", "argmax"},
    {"ArgMinExt", "argmin"},
    {"Any AnyExt", "any"},
    {"LogSumExp", "logsumexp"},
    {"TopkExt", "topk"},
    {"Sort SortExt", "sort", "x axis descending"},
    {"ArgSort", "argsort"},

    {"Reshape View", "reshape", "x shape"},
    {"Transpose TransposeView", "permute", "x perm"},
    {"TransposeExt TransposeExtView", "transpose"},
    {"TExt", "t"},
    {"ExpandDims ExpandDimsView", "unsqueeze", "x axis"},
    {"FlattenExt", "flatten"},
    {"BroadcastTo BroadcastToView DynamicBroadcastTo", "expand", "x shape"},
    {"ExpandAs", "expand_as"},
    {"ViewAs", "reshape_as"},
    {"Tile", "tile", "x multiples"},
    {"Repeat", "repeat"},
    {"RepeatInterleaveInt RepeatInterleaveTensor", "repeat_interleave"},
    {"ReverseV2", "flip", "x axis"},
    {"Concat", "cat", "x axis"},
    {"Stack StackExt Pack", "stack", "x axis"},

    {"SplitWithSize SplitWithSizeView", "split_with_sizes"},
    {"SplitV", "split_with_sizes", "x size_splits split_dim"},

    {"SelectExt SelectExtView", "select"},
    {"SliceExt SliceExtView", "slice"},
    {"Narrow NarrowView", "narrow"},
    {"Diagonal DiagonalView", "diagonal", "x offset dim1 dim2"},
    {"Tril TrilExt", "tril", "x diagonal"},
    {"Triu", "triu", "x diagonal"},
    {"Diag DiagExt", "diag"},
    {"Index", "index"},
    {"IndexSelect", "index_select"},
    {"MaskedSelect", "masked_select"},
    {"NonZero", "argwhere"},

    {"Zeros", "zeros", "size dtype"},
    {"Ones", "ones", "size dtype"},
    {"FillScalar FillTensor", "full", "size value dtype"},
    {"ZerosLike ZerosLikeExt", "zeros_like", "x dtype"},
    {"OnesLike OnesLikeExt", "ones_like", "x dtype"},
    {"FullLike", "full_like", "x value dtype"},
    {"Range", "arange", "start end step"},
    {"Arange", "arange", "start end step dtype"},
    {"LinSpace LinSpaceExt", "linspace", "start end steps dtype"},
    {"Eye", "eye", "n m dtype"},
});

// Undefined unless the term is a short constant of integers.
Tensor small_constant(const Term& term) {
  const auto* value = std::get_if<ValueId>(&term.argument());
  const Weight* weight =
      value != nullptr ? Emitter::current().model().find_weight(*value) : nullptr;
  const bool is_one = weight != nullptr && weight->kind == Weight::Kind::kConstant &&
                      is_integer(weight->tensor.dtype()) && weight->tensor.numel() <= kLongestList;
  return is_one ? weight->tensor : Tensor();
}

// Either a rule or an op.
struct Reading {
  std::string_view parameters;
  Term (*rule)(const Operation&);
  std::string_view op;
};

const Reading* find_reading(std::string_view name) {
  static const auto* const kByName = [] {
    auto* readings = new std::map<std::string_view, Reading>;
    const auto add = [&](std::string_view names, const Reading& reading) {
      for (const std::string_view each : split(names)) readings->emplace(each, reading);
    };
    for (const Elementwise& row : elementwise_operators()) add(row.name, {{}, nullptr, row.op});
    for (const Namesake& row : kNamesakes) add(row.names, {row.parameters, nullptr, row.op});
    for (const List<ReadRule> rules : {layer_read_rules(), tensor_read_rules()}) {
      for (const ReadRule& row : rules) add(row.names, {row.parameters, row.read, {}});
    }
    return readings;
  }();
  const auto found = kByName->find(name);
  return found != kByName->end() ? &found->second : nullptr;
}

}  // namespace

Term read_operator(std::string_view name, List<Item> inputs, const Attributes& attributes) {
  const Reading* reading = find_reading(name);
  TRIVET_CHECK_IMPLEMENTED(reading != nullptr, "Trivet lacks this operator of MindIR");
  const Operation node(name, reading->parameters, inputs, attributes);
  if (reading->rule != nullptr) return reading->rule(node);
  if (reading->parameters.empty()) return call(reading->op, node.inputs());
  Terms arguments;
  for (const std::string_view parameter : split(reading->parameters)) {
    arguments.push_back(parameter == "dtype" ? node.dtype() : node[parameter]);
  }
  return call(reading->op, arguments);
}

Operation::Operation(std::string_view name, std::string_view parameters, List<Item> inputs,
                     const Attributes& attributes)
    : x(inputs.empty() ? Term() : to_term(inputs.front())),
      name_(name),
      parameters_(split(parameters)),
      inputs_(inputs),
      attributes_(attributes) {}

Terms Operation::inputs() const {
  Terms terms;
  for (const Item& input : inputs_) terms.push_back(to_term(input));
  return terms;
}

const Item& Operation::find(std::string_view parameter) const {
  static const Item kAbsent;
  const size_t place = std::ranges::find(parameters_, parameter) - parameters_.begin();
  if (place < std::min(parameters_.size(), inputs_.size())) return inputs_[place];
  const auto found = attributes_.find(parameter);
  return found != attributes_.end() ? found->second : kAbsent;
}

int64_t Operation::integer(std::string_view parameter, std::optional<int64_t> fallback) const {
  return last(parameter, 1, fallback).front();
}

Terms Operation::list(std::string_view parameter) const {
  const Term term = (*this)[parameter];
  TRIVET_CHECK(!term.is_none(), "its '{}' is missing", parameter);
  if (const Tensor known = small_constant(term); known.defined()) {
    Shape numbers(known.numel());
    read_elements(to_dtype(known, DType::kInt64).operand(), numbers.data());
    return {numbers.begin(), numbers.end()};
  }
  if (!is_list(term) && term.rank() == 0) return {term};
  const bool is_short = is_list(term) || (term.rank() == 1 && term.fixed_size(0) <= kLongestList);
  Terms items = is_short ? term.items() : Terms();
  TRIVET_CHECK(is_short && std::ssize(items) <= kLongestList, "its '{}' is too long", parameter);
  return items;
}

Shape Operation::integers(std::string_view parameter) const {
  // Keeps the rules' arithmetic on settings from overflowing.
  constexpr int64_t kLargest = INT32_MAX;
  Shape numbers;
  for (const Term& item : list(parameter)) {
    numbers.push_back(item.integer());
    TRIVET_CHECK(numbers.back() >= -kLargest && numbers.back() <= kLargest,
                 "its '{}' is out of range, got {}", parameter, numbers.back());
  }
  return numbers;
}

Shape Operation::last(std::string_view parameter, int64_t count,
                      std::optional<int64_t> fallback) const {
  if (fallback && !has(parameter)) return Shape(count, *fallback);
  const Shape numbers = integers(parameter);
  if (numbers.size() == 1) return Shape(count, numbers.front());
  TRIVET_CHECK(std::ssize(numbers) >= count, "its '{}' must have {} items, got {}", parameter,
               count, numbers);
  return IntList(numbers).last(count);
}

std::string Operation::text(std::string_view parameter, const Choices& choices) const {
  if (!has(parameter)) return {};
  if (const auto* stored = find(parameter).get_if<std::string_view>()) {
    std::string lower(*stored);
    for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
    return lower;
  }
  const auto place = static_cast<size_t>(integer(parameter));
  require(place < choices.size() && !choices[place].empty(),
          fmt::format("the {} numbered {}", parameter, place));
  return std::string(choices[place]);
}

Term Operation::dtype(std::string_view parameter) const {
  if (find(parameter).get_if<Scalar>() == nullptr) return (*this)[parameter];
  const std::optional<DType> dtype = from_type_id(integer(parameter));
  require(dtype.has_value(), fmt::format("the dtype numbered {}", integer(parameter)));
  return *dtype;
}

int64_t Operation::dim(std::string_view parameter) const {
  return wrap_dim(integer(parameter), x.rank());
}

}  // namespace trivet::model::mindir
