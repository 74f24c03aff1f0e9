#include "model/builder.h"

#include <algorithm>

#include "model/calls.h"
#include "model/folding.h"
#include "model/probes.h"
#include "model/terms.h"

namespace trivet::model {

struct Builder::State {
  // Sizes that suited the nodes so far may not suit the next, and are then chosen anew.
  Probes& probes() {
    if (!chosen) chosen.emplace(model);
    return *chosen;
  }

  bool try_with_chosen_sizes(Node& node) {
    Probes& current = probes();
    const bool has_choice = !current.all().front().dims.empty();
    try {
      current.run(node);
      return true;
    } catch (const Error& error) {
      if (!has_choice || error.kind() == ErrorKind::kInterrupted) throw;
      return false;
    }
  }

  std::vector<ValueId> add(Node node) {
    const bool fits = try_with_chosen_sizes(node);
    model.nodes.push_back(std::move(node));
    if (!fits) {
      chosen.reset();
      try {
        probes();
      } catch (const Error&) {
        model.nodes.pop_back();
        throw;
      }
    }
    return model.nodes.back().results;
  }

  Model model;
  std::optional<Probes> chosen;
  Emitter emitter{model, [this](Node node) { return add(std::move(node)); }};
};

NamedArgument::NamedArgument(std::string_view name, const Argument& value)
    : name(name), value(value) {}
NamedArgument::NamedArgument(std::string_view name, ValueId value) : name(name), value(value) {}
NamedArgument::NamedArgument(std::string_view name, const Scalar& number)
    : name(name), value(Boxed(number)) {}
NamedArgument::NamedArgument(std::string_view name, const char* text)
    : name(name), value(std::string(text)) {}
NamedArgument::NamedArgument(std::string_view name, const std::string& text)
    : name(name), value(text) {}
NamedArgument::NamedArgument(std::string_view name, const Shape& integers)
    : name(name), value(Boxed(integers)) {}
NamedArgument::NamedArgument(std::string_view name, const std::vector<Int>& integers)
    : name(name), value(integers) {}
NamedArgument::NamedArgument(std::string_view name, const std::vector<ValueId>& values)
    : name(name), value(values) {}
NamedArgument::NamedArgument(const NamedArgument&) = default;
NamedArgument::~NamedArgument() = default;

Argument to_argument(const Int& integer) {
  const auto* value = std::get_if<ValueId>(&integer);
  return value != nullptr ? Argument(*value) : Argument(Boxed(std::get<int64_t>(integer)));
}

Builder::Builder() : state_(std::make_unique<State>()) {}

Builder::~Builder() = default;

ValueId Builder::add_input(std::string name, DType dtype, Shape sizes,
                           std::vector<std::string> dim_names, Shape example) {
  const auto fits = [](int64_t declared, int64_t size) {
    return size >= 0 && (declared == kDynamic || declared == size);
  };
  if (!std::ranges::equal(sizes, example, fits)) example.clear();
  dim_names.resize(sizes.size());
  for (size_t dim = 0; dim < sizes.size(); ++dim) {
    TRIVET_CHECK_VALUE(sizes[dim] >= kDynamic, "the input '{}' has a negative size: {}", name,
                       sizes);
    if (sizes[dim] != kDynamic) {
      dim_names[dim].clear();
    } else if (dim_names[dim].empty()) {
      dim_names[dim] = fmt::format("{}_{}", name, dim);
    }
  }
  const ValueId value = state_->model.add_value({dtype, std::move(sizes)});
  state_->model.inputs.push_back(
      {std::move(name), value, std::move(dim_names), std::move(example)});
  state_->chosen.reset();
  return value;
}

ValueId Builder::add_weight(std::string name, Tensor tensor, Weight::Kind kind) {
  return state_->model.add_weight(std::move(name), std::move(tensor), kind);
}

ValueId Builder::add_constant(Tensor tensor) {
  return state_->model.add_constant(std::move(tensor));
}

void Builder::add_output(std::string name, ValueId value) {
  TRIVET_CHECK_VALUE(value != kNoValue, "the output '{}' is never computed", name);
  state_->model.outputs.push_back({std::move(name), value});
}

void Builder::set_metadata(std::string key, std::string text) {
  state_->model.metadata[std::move(key)] = std::move(text);
}

void Builder::set_location(std::string location) { state_->emitter.location = std::move(location); }

ValueId Builder::call(std::string_view op, List<NamedArgument> arguments) {
  const std::vector<ValueId> results = call_for_all(op, arguments);
  TRIVET_CHECK(!results.empty(), "{} gives no tensor", op);
  return results.front();
}

std::vector<ValueId> Builder::call_for_all(std::string_view op, List<NamedArgument> arguments) {
  std::vector<GivenArgument> given;
  for (const auto& [name, value] : arguments) given.push_back({name, value});
  return state_->emitter.add(make_node(state_->model, op, given));
}

Int Builder::size(ValueId value, int64_t dim) {
  const Shape sizes = type(value).sizes;
  TRIVET_CHECK_INDEX(!sizes.empty(), "a 0-dim tensor has no dim {}", dim);
  const int64_t size = sizes[wrap_dim(dim, std::ssize(sizes))];
  return size != kDynamic ? Int(size) : call("size_as_tensor", {{"input", value}, {"dim", dim}});
}

ValueType Builder::type(ValueId value) const {
  TRIVET_CHECK_VALUE(value != kNoValue, "a tensor is missing");
  return state_->model.type(value);
}

Tensor Builder::constant(ValueId value) const {
  if (value == kNoValue) return {};
  const Weight* weight = state_->model.find_weight(value);
  return weight != nullptr ? weight->tensor : state_->probes().constant(value);
}

Model Builder::finish() {
  Model& model = state_->model;
  Folder folder(model, state_->probes());
  for (Node& node : model.nodes) folder.fold(node);
  remove_unused(model);
  state_->chosen.reset();
  return std::exchange(model, {});
}

}  // namespace trivet::model
