#include "model/calls.h"

#include <algorithm>
#include <unordered_map>

#include "kernel/host.h"
#include "ops/copy.h"

namespace trivet::model {
namespace {

// More than any op has use for, and so few that a file cannot ask for much memory with it.
constexpr int64_t kLongestList = 1 << 16;

List<const Op*> overloads_of(std::string_view name) {
  static const auto* const kByName = [] {
    auto* ops = new std::unordered_map<std::string_view, std::vector<const Op*>>;
    for (const Op* op : all_ops()) (*ops)[op->name].push_back(op);
    return ops;
  }();
  const auto found = kByName->find(name);
  TRIVET_CHECK_IMPLEMENTED(found != kByName->end(), "there is no op '{}'", name);
  return found->second;
}

bool takes_number(BoxType type) {
  return type == BoxType::kScalar || type == BoxType::kBool || type == BoxType::kInt ||
         type == BoxType::kFloat;
}

// Empty if the parameter does not take the number.
std::optional<Boxed> box_number(const Parameter& parameter, const Scalar& number) {
  const bool is_whole = !number.is_inexact();
  switch (parameter.type) {
    case BoxType::kScalar:
    case BoxType::kTensorOrScalar: return number;
    case BoxType::kFloat: return number.to_double();
    case BoxType::kBool: return is_whole ? std::optional<Boxed>(number.to_bool()) : std::nullopt;
    case BoxType::kInt: return is_whole ? std::optional<Boxed>(number.to_int()) : std::nullopt;
    case BoxType::kIntList:
      if (!is_whole || parameter.repeat == 0) return std::nullopt;
      return Shape(parameter.repeat, number.to_int());
    case BoxType::kFloatList:
      if (parameter.repeat == 0) return std::nullopt;
      return std::vector<double>(parameter.repeat, number.to_double());
    default: return std::nullopt;
  }
}

bool conform_box(const Parameter& parameter, Boxed& box) {
  if (is_absent(box)) return parameter.accepts_none || parameter.has_default;
  if (const std::optional<Scalar> number = to_number(box)) {
    std::optional<Boxed> boxed = box_number(parameter, *number);
    if (boxed) box = std::move(*boxed);
    return boxed.has_value();
  }
  switch (parameter.type) {
    case BoxType::kIntList: return std::holds_alternative<Shape>(box);
    case BoxType::kFloatList: return std::holds_alternative<std::vector<double>>(box);
    case BoxType::kDType: return std::holds_alternative<DType>(box);
    case BoxType::kMemoryFormat: return std::holds_alternative<MemoryFormat>(box);
    case BoxType::kGenerator: return std::holds_alternative<Ref<Generator>>(box);
    case BoxType::kOptions:
      if (const auto* dtype = std::get_if<DType>(&box)) box = TensorOptions{*dtype};
      return std::holds_alternative<TensorOptions>(box);
    default: return false;
  }
}

bool conform_integers(Argument& argument) {
  if (const auto* values = std::get_if<std::vector<ValueId>>(&argument)) {
    argument = std::vector<Int>(values->begin(), values->end());
  }
  Shape fixed;
  for (const Int& item : std::get<std::vector<Int>>(argument)) {
    if (std::holds_alternative<ValueId>(item)) return true;
    fixed.push_back(std::get<int64_t>(item));
  }
  argument = Boxed(fixed);
  return true;
}

// With `exactly`, a vector of one element does not pass for a number.
bool conform(const Model& model, const Parameter& parameter, Argument& argument, bool exactly) {
  const BoxType type = parameter.type;
  if (auto* box = std::get_if<Boxed>(&argument)) return conform_box(parameter, *box);
  if (std::holds_alternative<std::string>(argument)) return type == BoxType::kString;
  if (const auto* value = std::get_if<ValueId>(&argument)) {
    if (*value == kNoValue) return conform(model, parameter, argument = Boxed(), exactly);
    if (takes_number(type)) return !exactly || model.type(*value).rank() == 0;
    return type == BoxType::kTensor || type == BoxType::kTensorOrScalar ||
           type == BoxType::kIntList || type == BoxType::kFloatList;
  }
  if (type == BoxType::kIntList) return conform_integers(argument);
  const auto* values = std::get_if<std::vector<ValueId>>(&argument);
  if (values == nullptr) return false;
  return type == BoxType::kOptionalTensorList ||
         (type == BoxType::kTensorList && std::ranges::count(*values, kNoValue) == 0);
}

bool bind(const Model& model, List<GivenArgument> given, bool exactly, Node& node) {
  const List<Parameter> parameters = node.op->parameters;
  node.arguments.assign(parameters.size(), Boxed());
  for (size_t i = 0; i < given.size(); ++i) {
    const std::optional<size_t> index =
        given[i].name.empty() ? i : find_parameter(*node.op, given[i].name);
    if (!index || *index >= parameters.size()) return false;
    node.arguments[*index] = given[i].value;
  }
  for (size_t i = 0; i < parameters.size(); ++i) {
    Argument& argument = node.arguments[i];
    if (parameters[i].type == BoxType::kOptions && is_none(argument)) {
      argument = Boxed(TensorOptions());
    }
    if (!conform(model, parameters[i], argument, exactly)) return false;
  }
  return true;
}

Scalar read_number(const Node& node, const Parameter& parameter, const Tensor& tensor) {
  TRIVET_CHECK(tensor.numel() == 1, "{}: {} must be one number, got sizes {}", node.name(),
               parameter.name, tensor.sizes());
  return read_scalar(tensor.operand());
}

Boxed box_one(const Model& model, const Node& node, size_t index, const Operands& operands) {
  const Parameter& parameter = node.op->parameters[index];
  const Argument& argument = node.arguments[index];
  if (const auto* value = std::get_if<ValueId>(&argument)) {
    if (!is_read_on_host(model, node, index)) return operands.tensor(*value);
    return read_argument(node, parameter, operands.numbers(*value));
  }
  if (const auto* box = std::get_if<Boxed>(&argument)) {
    const auto* options = std::get_if<TensorOptions>(box);
    if (options == nullptr) return *box;
    return TensorOptions{options->dtype, operands.device, options->memory_format};
  }
  if (const auto* text = std::get_if<std::string>(&argument)) return std::string_view(*text);
  if (const auto* values = std::get_if<std::vector<ValueId>>(&argument)) {
    std::vector<Tensor> tensors;
    tensors.reserve(values->size());
    for (const ValueId value : *values) {
      tensors.push_back(value == kNoValue ? Tensor() : operands.tensor(value));
    }
    return tensors;
  }
  Shape integers;
  for (const Int& item : std::get<std::vector<Int>>(argument)) {
    const auto* value = std::get_if<ValueId>(&item);
    integers.push_back(value != nullptr
                           ? read_number(node, parameter, operands.numbers(*value)).to_int()
                           : std::get<int64_t>(item));
  }
  return integers;
}

}  // namespace

Node make_node(const Model& model, std::string_view op, List<GivenArgument> arguments) {
  Node node;
  for (const bool exactly : {true, false}) {
    for (const Op* overload : overloads_of(op)) {
      node.op = overload;
      if (bind(model, arguments, exactly, node)) return node;
    }
  }
  std::string names;
  for (const GivenArgument& argument : arguments) names += fmt::format(" {}", argument.name);
  fail(ErrorKind::kType, "the {} arguments{} do not fit {}", arguments.size(), names,
       node.op->signature);
}

std::optional<size_t> find_parameter(const Op& op, std::string_view name) {
  for (size_t i = 0; i < op.parameters.size(); ++i) {
    if (name == op.parameters[i].name) return i;
  }
  return std::nullopt;
}

std::optional<Scalar> to_number(const Boxed& box) {
  if (const auto* scalar = std::get_if<Scalar>(&box)) return *scalar;
  if (const auto* flag = std::get_if<bool>(&box)) return *flag;
  if (const auto* integer = std::get_if<int64_t>(&box)) return *integer;
  if (const auto* real = std::get_if<double>(&box)) return *real;
  return std::nullopt;
}

bool is_none(const Argument& argument) {
  const auto* box = std::get_if<Boxed>(&argument);
  return box != nullptr && is_absent(*box);
}

bool is_among(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

bool reads_sizes(const Node& node) {
  return is_among(node.name(), {"size_as_tensor", "shape_as_tensor"});
}

bool gives_number(const Model& model, const Node& node) {
  if (node.name() == "size_as_tensor") return true;
  if (!is_among(node.name(), {"add", "sub", "mul", "div", "floor_divide", "remainder", "pow", "neg",
                              "abs", "floor", "ceil", "trunc", "to"})) {
    return false;
  }
  const std::vector<ValueId> operands = node.operands();
  return !operands.empty() &&
         std::ranges::all_of(operands, [&](ValueId value) { return model.type(value).is_number; });
}

bool is_read_on_host(const Model& model, const Node& node, size_t argument) {
  switch (node.op->parameters[argument].type) {
    case BoxType::kTensor:
    case BoxType::kTensorList:
    case BoxType::kOptionalTensorList: return false;
    case BoxType::kTensorOrScalar: {
      const auto* value = std::get_if<ValueId>(&node.arguments[argument]);
      return value != nullptr && model.type(*value).is_number && !gives_number(model, node);
    }
    default: return true;
  }
}

Boxed read_argument(const Node& node, const Parameter& parameter, const Tensor& tensor) {
  const bool is_list = parameter.type == BoxType::kIntList || parameter.type == BoxType::kFloatList;
  if (!is_list || (tensor.dim() == 0 && parameter.repeat > 0)) {
    std::optional<Boxed> box = box_number(parameter, read_number(node, parameter, tensor));
    TRIVET_CHECK_TYPE(box, "{}: {} must be an integer, got {}", node.name(), parameter.name,
                      tensor.dtype());
    return std::move(*box);
  }
  TRIVET_CHECK(tensor.dim() <= 1 && tensor.numel() <= kLongestList,
               "{}: {} must be a short vector, got sizes {}", node.name(), parameter.name,
               tensor.sizes());
  if (parameter.type == BoxType::kFloatList) {
    std::vector<double> reals(tensor.numel());
    read_elements(to_dtype(tensor, DType::kFloat64).operand(), reals.data());
    return reals;
  }
  Shape integers(tensor.numel());
  read_elements(to_dtype(tensor, DType::kInt64).operand(), integers.data());
  return integers;
}

std::vector<Boxed> box_arguments(const Model& model, const Node& node, const Operands& operands) {
  std::vector<Boxed> boxes;
  boxes.reserve(node.arguments.size());
  for (size_t i = 0; i < node.arguments.size(); ++i) {
    boxes.push_back(box_one(model, node, i, operands));
  }
  if (is_in_place(*node.op)) boxes.front() = clone(std::get<Tensor>(boxes.front()));
  return boxes;
}

std::vector<Tensor> tensors_in(Boxed result) {
  if (auto* tensors = std::get_if<std::vector<Tensor>>(&result)) return std::move(*tensors);
  if (auto* tensor = std::get_if<Tensor>(&result)) return {std::move(*tensor)};
  return {};
}

void check_result_count(const Node& node, size_t count) {
  TRIVET_CHECK(count == node.results.size(), "{}: the model takes {} results from it, got {}",
               node.name(), node.results.size(), count);
}

Error located(const Error& error, const Node& node) {
  return {error.kind(), error.what() + where_in_program(node.location)};
}

}  // namespace trivet::model
