#include "model/tracer.h"

#include <algorithm>
#include <atomic>

#include "autograd/engine.h"
#include "base/scoped_value.h"
#include "model/functional_form.h"
#include "model/probes.h"
#include "model/terms.h"
#include "ops/copy.h"
#include "ops/metadata.h"

namespace trivet::model {
namespace {

constinit thread_local Tracer* current_tracer = nullptr;
std::atomic<uint64_t> last_serial = 0;

Boxed proceed_unseen(OpCall& call) {
  const InterceptorScope scope(Stage::kTracer, nullptr);
  const ScopedValue none(current_tracer, nullptr);
  return call.proceed();
}

std::vector<Tensor> tensor_arguments(const OpCall& call) {
  std::vector<Tensor> tensors;
  for (const Boxed& argument : call.arguments) {
    for (const Tensor& tensor : tensors_in(argument)) {
      if (tensor.defined()) tensors.push_back(tensor);
    }
  }
  return tensors;
}

// An op that returns its argument for these sizes may not for others, so the two need two values.
Tensor set_apart(const Tensor& result, const Tensor& argument) {
  const InterceptorScope unseen(Stage::kTracer, nullptr);
  return result.is(argument) ? alias_of(result) : result;
}

bool gives_tensors(const Op& op) {
  const bool computes_nothing = is_among(op.name, {"requires_grad_", "_base", "set_"});
  return !computes_nothing && (op.result == BoxType::kTensor || op.result == BoxType::kTuple ||
                               op.result == BoxType::kTensorList);
}

// Until `finish`, so that every size that a term asks for is computed.
ValueType type_with_unknown_sizes(const Tensor& tensor, bool is_number) {
  return {tensor.dtype(), Shape(tensor.dim(), kDynamic), is_number};
}

}  // namespace

Tracer::Tracer(std::function<std::string()> locate)
    : locate_(std::move(locate)), serial_(++last_serial) {}

Tracer* Tracer::current() { return current_tracer; }

void Tracer::add_input(std::string name, const Tensor& example,
                       std::vector<std::string> dim_names) {
  dim_names.resize(example.dim());
  ValueType type{example.dtype(), example.sizes()};
  for (size_t dim = 0; dim < dim_names.size(); ++dim) {
    if (!dim_names[dim].empty()) type.sizes[dim] = kDynamic;
  }
  const ValueId value = model_.add_value(std::move(type));
  model_.inputs.push_back({std::move(name), value, std::move(dim_names), example.sizes()});
  given_.push_back(add_root(example, value));
}

void Tracer::add_weight(std::string name, const Tensor& tensor, Weight::Kind kind) {
  given_.push_back(add_root(tensor, model_.add_weight(std::move(name), tensor, kind)));
}

std::shared_ptr<Variable> Tracer::add_root(const Tensor& tensor, ValueId value) {
  auto variable = std::make_shared<Variable>(value);
  aliases_.bind(tensor, variable);
  return variable;
}

void Tracer::bind(const Tensor& tensor, ValueId value) { add_root(tensor, value); }

std::shared_ptr<Variable> Tracer::variable_of(const Tensor& tensor) {
  std::shared_ptr<Variable> variable = aliases_.find(tensor);
  if (composite_ != nullptr && (!variable || aliases_.has_unseen_writes(tensor))) {
    throw NoComposite();
  }
  return variable ? variable : add_root(tensor, model_.add_constant(tensor));
}

ValueId Tracer::value_of(const Tensor& tensor) {
  return tensor.defined() ? variable_of(tensor)->read() : kNoValue;
}

ValueId Tracer::size_of(const Tensor& tensor, int64_t dim) {
  const std::shared_ptr<Variable> variable = aliases_.find(tensor);
  if (!variable) return kNoValue;
  const ValueId value = variable->read();
  const bool is_input = std::ranges::count(model_.inputs, value, &Input::value) > 0;
  if ((is_input || model_.find_weight(value)) && model_.type(value).sizes[dim] != kDynamic) {
    return kNoValue;
  }
  locate();
  return call("size_as_tensor", {value, dim}).value();
}

void Tracer::locate() {
  if (locate_) Emitter::current().location = locate_();
}

void Tracer::expect(std::string_view op, std::vector<GivenArgument> computed) {
  expected_.push_back({op, std::move(computed)});
}

void Tracer::note_frozen(ValueId value, std::string reader, bool is_allowed) {
  frozen_.push_back({value, std::move(reader), locate_ ? locate_() : "", is_allowed});
}

void Tracer::record(FunctionRef<std::vector<Tensor>()> program) {
  const Emitter emitter(model_, model_.nodes);
  const ScopedValue tracing(current_tracer, this);
  const InterceptorScope scope(Stage::kTracer, intercept);
  outer_backward_pass_ = current_backward_pass();
  for (const Tensor& output : program()) model_.outputs.push_back({"", value_of(output)});
  for (const std::shared_ptr<Variable>& variable : given_) {
    if (variable->is_written())
      model_.updates.push_back({variable->first_value(), variable->read()});
  }
}

void Tracer::record_composite(const Model& model, const Node& node, const Operands& operands) {
  composite_ = node.op;
  record([&] { return evaluate(model, node, operands); });
  model_.updates.clear();
  remove_unused(model_);
}

Boxed Tracer::intercept(OpCall& call) { return current_tracer->trace(call); }

Boxed Tracer::trace(OpCall& call) {
  if (&call.op == composite_ && !std::exchange(has_entered_composite_, true)) return call.proceed();
  TRIVET_CHECK_IMPLEMENTED(current_backward_pass() == outer_backward_pass_,
                           "a backward pass cannot be traced");
  locate();
  if (!gives_tensors(call.op)) {
    Boxed answer = proceed_unseen(call);
    trace_question(call);
    return answer;
  }
  Node node = node_of(call);
  if (is_in_place(call.op)) return trace_write(std::move(node), call);
  std::vector<Tensor> results = tensors_in(proceed_unseen(call));
  trace_results(portable(model_, std::move(node)), call, results);
  aliases_.forget_dead();
  return call.op.result == BoxType::kTensor ? Boxed(results.front()) : Boxed(results);
}

Node Tracer::node_of(const OpCall& call) {
  Node node{&call.op};
  for (const Boxed& box : call.arguments) {
    Argument& argument = node.arguments.emplace_back();
    if (const auto* tensor = std::get_if<Tensor>(&box)) {
      argument = value_of(*tensor);
    } else if (const auto* tensors = std::get_if<std::vector<Tensor>>(&box)) {
      auto& values = argument.emplace<std::vector<ValueId>>();
      for (const Tensor& item : *tensors) values.push_back(value_of(item));
    } else if (const auto* text = std::get_if<std::string_view>(&box)) {
      argument = std::string(*text);
    } else if (const auto* options = std::get_if<TensorOptions>(&box)) {
      argument = Boxed(TensorOptions{options->dtype});
    } else if (!std::holds_alternative<DeviceId>(box)) {
      argument = box;
    }
  }
  if (!expected_.empty() && expected_.front().op == node.name()) {
    for (auto& [name, argument] : expected_.front().computed) {
      if (const auto index = find_parameter(call.op, name)) node.arguments[*index] = argument;
    }
    expected_.pop_front();
  }
  return node;
}

void Tracer::trace_results(Node node, const OpCall& call, std::vector<Tensor>& results) {
  const std::vector<Tensor> arguments = tensor_arguments(call);
  const bool keeps_elements = is_among(node.name(), {"alias", "detach"});
  Emitter::current().add(std::move(node), results.size());
  Node& added = model_.nodes.back();
  std::shared_ptr<const Node> view;
  std::vector<std::shared_ptr<Variable>> variables(results.size());
  for (size_t i = 0; i < results.size(); ++i) {
    Tensor& result = results[i];
    if (!result.defined()) {
      added.results[i] = kNoValue;
      continue;
    }
    ValueType& type = model_.type(added.results[i]);
    type = type_with_unknown_sizes(result, type.is_number);
    auto base = std::ranges::find(arguments, result.impl(), &Tensor::impl);
    if (base == arguments.end())
      base = std::ranges::find(arguments, result.storage(), &Tensor::storage);
    if (base == arguments.end()) {
      variables[i] = std::make_shared<Variable>(added.results[i]);
      continue;
    }
    if (!view) view = std::make_shared<Node>(added);
    variables[i] = std::make_shared<Variable>(aliases_.find(*base), view, i,
                                              keeps_elements || result.is(*base));
    result = set_apart(result, *base);
  }
  for (size_t i = 0; i < results.size(); ++i) {
    if (variables[i]) aliases_.bind(results[i], std::move(variables[i]));
  }
}

Boxed Tracer::trace_write(Node node, OpCall& call) {
  const Tensor target = std::get<Tensor>(call.arguments.front());
  const std::shared_ptr<Variable> variable = variable_of(target);
  if (changes_layout(call.op)) {
    Boxed result = proceed_unseen(call);
    node.op = out_of_place(call.op);
    Emitter::current().add(std::move(node));
    const auto view = std::make_shared<const Node>(model_.nodes.back());
    aliases_.bind(target, std::make_shared<Variable>(variable, view, 0, /*is_whole=*/false));
    return result;
  }
  // A constant keeps the elements that it had when the trace met it.
  Variable& root = variable->root();
  const auto weight = std::ranges::find(model_.weights, root.first_value(), &Weight::value);
  if (!root.is_written() && weight != model_.weights.end() &&
      weight->kind == Weight::Kind::kConstant) {
    const Unobserved unobserved;
    weight->tensor = clone(weight->tensor);
  }
  const Shape sizes(target.sizes().begin(), target.sizes().end());  // the op may change them
  Boxed result = proceed_unseen(call);
  const ValueId value = written_value(std::move(node));
  if (sizes == target.sizes()) {
    variable->write(value);
    aliases_.accept_writes(target);
  } else {
    add_root(target, value);
  }
  return result;
}

void Tracer::trace_question(const OpCall& call) {
  const std::vector<Tensor> arguments = tensor_arguments(call);
  if (is_among(call.op.name, {"set_", "set_data"})) {
    aliases_.bind(arguments[0], variable_of(arguments[1]));
  } else if (is_among(call.op.name, {"item", "is_nonzero", "equal", "allclose"})) {
    const std::string name = call.op.name;
    const std::string reader = name == "is_nonzero" ? "a condition" : name + "()";
    for (const Tensor& argument : arguments) note_frozen(value_of(argument), reader);
  }
}

Model Tracer::finish(bool may_fix_dims, std::vector<Warning>& warnings) {
  std::optional<Probes> probes;
  try {
    probes.emplace(model_);
  } catch (const Error& error) {
    // The runner needs no types. A writer does, and meets the same error.
    if (!may_fix_dims || error.kind() == ErrorKind::kInterrupted) throw;
  }
  if (probes && may_fix_dims && !probes->stuck_dims().empty()) {
    for (const auto& [name, reason] : probes->stuck_dims()) make_static(model_, name);
    probes.emplace(model_);
  }
  if (probes && !may_fix_dims) {
    for (const auto& [name, reason] : probes->stuck_dims()) {
      warnings.push_back({fmt::format(
          "the dim '{}' is to be dynamic, but the model fails for other sizes: {}", name, reason)});
    }
  }
  for (const auto& [value, reader, location, is_allowed] : frozen_) {
    if (probes && !probes->depends_on_weights(value)) continue;
    TRIVET_CHECK_IMPLEMENTED(is_allowed, "a traced model cannot hold the op '{}'{}", reader,
                             where_in_program(location));
    const char* what = model_.type(value).is_number ? "a size" : "a tensor's elements";
    warnings.push_back(
        {fmt::format("{} reads {}, and the trace keeps what it read as a constant", reader, what),
         location});
  }
  remove_unused(model_);
  return std::move(model_);
}

}  // namespace trivet::model
