#include "model/model.h"

#include <algorithm>

#include "model/calls.h"

namespace trivet::model {
namespace {

// `Arguments` may be const.
template <class Arguments, class Visit>
void for_each_operand(Arguments& arguments, const Visit& visit) {
  for (auto& argument : arguments) {
    if (auto* value = std::get_if<ValueId>(&argument)) {
      visit(*value);
    } else if (auto* values = std::get_if<std::vector<ValueId>>(&argument)) {
      for (auto& item : *values) {
        if (item != kNoValue) visit(item);
      }
    } else if (auto* integers = std::get_if<std::vector<Int>>(&argument)) {
      for (auto& item : *integers) {
        if (auto* computed = std::get_if<ValueId>(&item)) visit(*computed);
      }
    }
  }
}

template <class T>
const T& expect(const Node& node, std::string_view parameter, const T* found, const char* kind) {
  if (found != nullptr) return *found;
  if (!node.is_fixed(parameter)) {
    throw NotFixed(fmt::format("its argument '{}' is computed by the model", parameter));
  }
  fail(ErrorKind::kType, "the argument '{}' of {} is not {}", parameter, node.name(), kind);
}

std::string text_of(int64_t number) { return std::to_string(number); }
std::string text_of(double number) { return fmt::format("{}", number); }
std::string text_of(ValueId value) {
  return value == kNoValue ? "None" : fmt::format("%{}", index_of(value));
}
std::string text_of(const Int& integer) {
  return std::visit([](auto item) { return text_of(item); }, integer);
}

template <class Items>
std::string joined(const Items& items) {
  std::string text;
  for (const auto& item : items) text += (text.empty() ? "" : ", ") + text_of(item);
  return text;
}

// Empty for None, and for what only steers a device.
std::string text_of(const Boxed& box) {
  if (const std::optional<Scalar> number = to_number(box)) return to_string(*number);
  if (const auto* sizes = std::get_if<Shape>(&box)) return to_string(*sizes);
  if (const auto* reals = std::get_if<std::vector<double>>(&box)) return "[" + joined(*reals) + "]";
  if (const auto* dtype = std::get_if<DType>(&box)) return to_string(*dtype);
  const auto* options = std::get_if<TensorOptions>(&box);
  return options != nullptr && options->dtype ? to_string(*options->dtype) : "";
}

std::string text_of_argument(const Argument& argument) {
  if (const auto* box = std::get_if<Boxed>(&argument)) return text_of(*box);
  if (const auto* text = std::get_if<std::string>(&argument)) return "'" + *text + "'";
  if (const auto* value = std::get_if<ValueId>(&argument)) return text_of(*value);
  const auto* values = std::get_if<std::vector<ValueId>>(&argument);
  return "[" + (values ? joined(*values) : joined(std::get<std::vector<Int>>(argument))) + "]";
}

std::string line_of(const Node& node) {
  std::string arguments;
  for (size_t i = 0; i < node.arguments.size(); ++i) {
    const std::string text = text_of_argument(node.arguments[i]);
    if (text.empty()) continue;
    if (!arguments.empty()) arguments += ", ";
    arguments += i == 0 ? text : fmt::format("{}={}", node.op->parameters[i].name, text);
  }
  return fmt::format("{} = {}({}){}{}\n", joined(node.results), node.name(), arguments,
                     node.location.empty() ? "" : "  # ", node.location);
}

}  // namespace

bool ValueType::is_static() const { return std::ranges::count(sizes, kDynamic) == 0; }

bool Node::takes(std::string_view parameter) const {
  return find_parameter(*op, parameter).has_value();
}

const Argument& Node::operator[](std::string_view parameter) const {
  const std::optional<size_t> index = find_parameter(*op, parameter);
  TRIVET_CHECK_TYPE(index, "{} has no parameter '{}'", op->signature, parameter);
  return arguments[*index];
}

bool Node::has(std::string_view parameter) const {
  return takes(parameter) && !is_none((*this)[parameter]);
}

bool Node::is_fixed(std::string_view parameter) const {
  const Argument& argument = (*this)[parameter];
  return std::holds_alternative<Boxed>(argument) || std::holds_alternative<std::string>(argument);
}

ValueId Node::value(std::string_view parameter) const {
  return expect(*this, parameter, std::get_if<ValueId>(&(*this)[parameter]), "a value");
}

const std::vector<ValueId>& Node::values(std::string_view parameter) const {
  return expect(*this, parameter, std::get_if<std::vector<ValueId>>(&(*this)[parameter]),
                "a list of values");
}

Int Node::computed_integer(std::string_view parameter) const {
  return is_fixed(parameter) ? Int(integer(parameter)) : Int(value(parameter));
}

std::vector<Int> Node::computed_integers(std::string_view parameter) const {
  if (const auto* items = std::get_if<std::vector<Int>>(&(*this)[parameter])) return *items;
  const Shape fixed = integers(parameter);
  return {fixed.begin(), fixed.end()};
}

bool Node::flag(std::string_view parameter) const { return scalar(parameter).to_bool(); }

int64_t Node::integer(std::string_view parameter) const { return scalar(parameter).to_int(); }

Shape Node::integers(std::string_view parameter) const {
  return expect(*this, parameter, std::get_if<Shape>(&boxed(parameter)), "a list of integers");
}

Scalar Node::scalar(std::string_view parameter) const {
  const std::optional<Scalar> number = to_number(boxed(parameter));
  return expect(*this, parameter, number ? &*number : nullptr, "a number");
}

const std::string& Node::text(std::string_view parameter) const {
  return expect(*this, parameter, std::get_if<std::string>(&(*this)[parameter]), "a string");
}

const Boxed& Node::boxed(std::string_view parameter) const {
  return expect(*this, parameter, std::get_if<Boxed>(&(*this)[parameter]), "boxed");
}

std::vector<ValueId> Node::operands() const {
  std::vector<ValueId> found;
  for_each_operand(arguments, [&](ValueId value) { found.push_back(value); });
  return found;
}

void Node::replace_operands(FunctionRef<ValueId(ValueId)> replacement) {
  for_each_operand(arguments, [&](ValueId& value) { value = replacement(value); });
}

ValueId Model::add_value(ValueType type) {
  values.push_back(std::move(type));
  return static_cast<ValueId>(values.size() - 1);
}

ValueId Model::add_weight(std::string name, Tensor tensor, Weight::Kind kind) {
  const ValueId value = add_value({tensor.dtype(), tensor.sizes()});
  weights.push_back({std::move(name), value, std::move(tensor), kind});
  return value;
}

ValueId Model::add_constant(Tensor tensor) {
  // A file may hold constants that were named like this for another numbering.
  std::string name = fmt::format("_constant_{}", values.size());
  while (std::ranges::find(weights, name, &Weight::name) != weights.end()) name += '_';
  return add_weight(std::move(name), std::move(tensor), Weight::Kind::kConstant);
}

const Weight* Model::find_weight(ValueId value) const {
  const auto found = std::ranges::lower_bound(weights, value, {}, &Weight::value);
  return found != weights.end() && found->value == value ? &*found : nullptr;
}

void remove_unused(std::vector<Node>& nodes, std::set<ValueId>& needed) {
  const auto is_needed = [&](ValueId value) { return value != kNoValue && needed.contains(value); };
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    if (std::ranges::any_of(node->results, is_needed)) {
      for (const ValueId operand : node->operands()) needed.insert(operand);
    } else {
      node->op = nullptr;
    }
  }
  std::erase_if(nodes, [](const Node& node) { return node.op == nullptr; });
}

void remove_unused(Model& model) {
  std::set<ValueId> needed;
  for (const Output& output : model.outputs) needed.insert(output.value);
  for (const Update& update : model.updates) needed.insert(update.value);
  remove_unused(model.nodes, needed);
  std::erase_if(model.weights, [&](const Weight& weight) {
    return weight.kind == Weight::Kind::kConstant && !needed.contains(weight.value);
  });
}

void make_static(Model& model, const std::string& name) {
  for (Input& input : model.inputs) {
    for (size_t dim = 0; dim < input.dim_names.size(); ++dim) {
      if (input.dim_names[dim] != name || input.example.empty()) continue;
      input.dim_names[dim].clear();
      model.type(input.value).sizes[dim] = input.example[dim];
    }
  }
}

void replace_weights(Model& model, TensorList tensors) {
  TRIVET_CHECK(tensors.size() == model.weights.size(), "the model has {} weights, got {}",
               model.weights.size(), tensors.size());
  for (size_t i = 0; i < tensors.size(); ++i) {
    Weight& weight = model.weights[i];
    ValueType& type = model.type(weight.value);
    for (const Input& input : model.inputs) {
      DType& dtype = model.type(input.value).dtype;
      if (dtype == type.dtype && is_floating(dtype)) dtype = tensors[i].dtype();
    }
    weight.tensor = tensors[i];
    type = {tensors[i].dtype(), tensors[i].sizes()};
  }
}

std::string to_string(const ValueType& type) {
  std::string sizes;
  for (const int64_t size : type.sizes) {
    sizes += (sizes.empty() ? "" : ", ") + (size == kDynamic ? "?" : text_of(size));
  }
  return fmt::format("{}[{}]", type.dtype, sizes);
}

std::string to_string(const Model& model) {
  const auto declare = [&](const char* role, const std::string& name, ValueId value) {
    return fmt::format("{} {} '{}': {}\n", role, text_of(value), name,
                       to_string(model.type(value)));
  };
  std::string text;
  for (const Input& input : model.inputs) text += declare("input", input.name, input.value);
  for (const Weight& weight : model.weights) text += declare("weight", weight.name, weight.value);
  for (const Node& node : model.nodes) text += line_of(node);
  for (const auto [target, value] : model.updates) {
    text += fmt::format("update {} to {}\n", text_of(target), text_of(value));
  }
  for (const Output& output : model.outputs) text += declare("output", output.name, output.value);
  return text;
}

std::string where_in_program(const std::string& location) {
  return location.empty() ? "" : fmt::format(" (at {})", location);
}

}  // namespace trivet::model
