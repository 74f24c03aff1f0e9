#include "model/runner.h"

#include <algorithm>

#include "autograd/variable.h"
#include "base/long_call.h"
#include "base/scoped_value.h"
#include "graph/region.h"
#include "model/calls.h"
#include "model/tracer.h"
#include "ops/copy.h"
#include "tensor/modes.h"

namespace trivet::model {
namespace {

DeviceId device_of(TensorList inputs, const Model& model, const std::vector<Tensor>& values) {
  for (const Tensor& input : inputs) {
    if (!input.device().is_cpu()) return input.device();
  }
  for (const Weight& weight : model.weights) {
    const DeviceId device = values[index_of(weight.value)].device();
    if (weight.kind != Weight::Kind::kConstant && !device.is_cpu()) return device;
  }
  return kCpu;
}

// When a model runs inside a trace, the sizes that it computes must stay computed there.
void show_computed_arguments(Tracer& tracer, const Model& model, const Node& node,
                             const std::vector<Tensor>& values) {
  Node traced = node;
  traced.replace_operands([&](ValueId value) { return tracer.value_of(values[index_of(value)]); });
  std::vector<GivenArgument> computed;
  for (size_t i = 0; i < node.arguments.size(); ++i) {
    const char* name = node.op->parameters[i].name;
    if (is_read_on_host(model, node, i) && !node.is_fixed(name)) {
      computed.push_back({name, traced.arguments[i]});
    }
  }
  if (!computed.empty()) tracer.expect(node.name(), std::move(computed));
}

}  // namespace

Runner::Runner(Model model) : model_(std::move(model)), steps_(model_.nodes.size()) {
  std::vector<bool> is_size(model_.values.size());
  const auto is_like_sizes = [&](ValueId value) {
    const ValueType& type = model_.type(value);
    return type.is_number || (type.rank() <= 1 && !is_inexact(type.dtype));
  };
  for (const Weight& weight : model_.weights) {
    is_size[index_of(weight.value)] = weight.kind == Weight::Kind::kConstant;
  }
  std::vector<Step*> last_step(model_.values.size());
  for (size_t i = 0; i < steps_.size(); ++i) {
    const Node& node = model_.nodes[i];
    std::vector<ValueId> results = node.results;
    std::erase(results, kNoValue);
    bool from_sizes = std::ranges::all_of(results, is_like_sizes);
    for (const ValueId operand : node.operands()) {
      from_sizes = from_sizes && is_size[index_of(operand)];
      last_step[index_of(operand)] = &steps_[i];
    }
    steps_[i].runs_at_once = from_sizes || reads_sizes(node);
    for (const ValueId result : results) {
      is_size[index_of(result)] = steps_[i].runs_at_once;
      last_step[index_of(result)] = &steps_[i];
    }
  }
  for (const Output& output : model_.outputs) last_step[index_of(output.value)] = nullptr;
  for (const auto [target, value] : model_.updates) {
    last_step[index_of(target)] = last_step[index_of(value)] = nullptr;
  }
  for (size_t value = 0; value < last_step.size(); ++value) {
    if (last_step[value]) last_step[value]->last_uses.push_back(static_cast<ValueId>(value));
  }
}

void Runner::check_count(TensorList inputs) const {
  if (inputs.size() == model_.inputs.size()) return;
  std::string expected;
  for (const Input& input : model_.inputs) {
    expected += fmt::format("{}{}: {}", expected.empty() ? "" : "; ", input.name,
                            to_string(model_.type(input.value)));
  }
  fail(ErrorKind::kRuntime, "the model takes {} input{} ({}), got {}", model_.inputs.size(),
       model_.inputs.size() == 1 ? "" : "s", expected, inputs.size());
}

void Runner::check(TensorList inputs, TensorList weights) const {
  check_count(inputs);
  for (size_t i = 0; i < inputs.size(); ++i) {
    ValueType type = model_.type(model_.inputs[i].value);
    for (size_t k = 0; k < std::min(weights.size(), model_.weights.size()); ++k) {
      const bool was_alike = model_.weights[k].tensor.dtype() == type.dtype;
      if (was_alike && weights[k].dtype() == inputs[i].dtype()) type.dtype = inputs[i].dtype();
    }
    const auto fits = [](int64_t wanted, int64_t size) {
      return wanted == kDynamic || wanted == size;
    };
    TRIVET_CHECK(
        inputs[i].dtype() == type.dtype && std::ranges::equal(type.sizes, inputs[i].sizes(), fits),
        "the input '{}' must be {}, got {}{}", model_.inputs[i].name, to_string(type),
        inputs[i].dtype(), inputs[i].sizes());
  }
}

void Runner::run_node(const Node& node, DeviceId device, std::vector<Tensor>& values) const {
  const auto as_it_is = [&](ValueId value) { return values[index_of(value)]; };
  // Sizes and constants start on the host, and follow the other operands.
  const bool moves = !device.is_cpu() && std::ranges::any_of(node.operands(), [&](ValueId value) {
    return !as_it_is(value).device().is_cpu();
  });
  const auto on_device = [&](ValueId value) {
    return moves ? to(as_it_is(value), device) : as_it_is(value);
  };
  try {
    if (Tracer* tracer = Tracer::current()) show_computed_arguments(*tracer, model_, node, values);
    std::vector<Tensor> results = evaluate(model_, node, {on_device, as_it_is, device});
    check_result_count(node, results.size());
    for (size_t i = 0; i < results.size(); ++i) {
      if (node.results[i] != kNoValue) values[index_of(node.results[i])] = std::move(results[i]);
    }
  } catch (const Error& error) {
    throw located(error, node);
  }
}

std::vector<Tensor> Runner::run(TensorList inputs, TensorList weights) const {
  check_count(inputs);
  TRIVET_CHECK(weights.empty() || weights.size() == model_.weights.size(),
               "the model has {} weights, got {}", model_.weights.size(), weights.size());
  std::vector<Tensor> values(model_.values.size());
  for (size_t i = 0; i < inputs.size(); ++i) values[index_of(model_.inputs[i].value)] = inputs[i];
  for (size_t i = 0; i < model_.weights.size(); ++i) {
    const Weight& weight = model_.weights[i];
    values[index_of(weight.value)] = weights.empty() ? weight.tensor : weights[i];
  }
  const DeviceId device = device_of(inputs, model_, values);

  run_in_region([&] {
    for (size_t i = 0; i < steps_.size(); ++i) {
      stop_if_interrupted();
      const ScopedValue recording(thread_modes.recording, !steps_[i].runs_at_once);
      run_node(model_.nodes[i], device, values);
      for (const ValueId value : steps_[i].last_uses) values[index_of(value)] = Tensor();
    }
    for (const auto [target, value] : model_.updates) {
      const Tensor& written = values[index_of(target)];
      const GradMode taping(thread_modes.grad_enabled && !is_leaf(written));
      copy_(written, values[index_of(value)]);
    }
  });

  std::vector<Tensor> outputs;
  for (const Output& output : model_.outputs) {
    const Tensor& result = values[index_of(output.value)];
    // A caller who writes to a result must not change the model.
    const bool is_shared = std::ranges::any_of(model_.weights, [&](const Weight& weight) {
      return weight.kind == Weight::Kind::kConstant && weight.tensor.storage() == result.storage();
    });
    outputs.push_back(is_shared ? clone(result) : result);
  }
  return outputs;
}

}  // namespace trivet::model
