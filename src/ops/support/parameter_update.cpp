#include "ops/support/parameter_update.h"

#include <atomic>

#include "autograd/variable.h"
#include "kernel/host.h"
#include "kernel/submit.h"
#include "ops/support/checks.h"
#include "tensor/operand_views.h"

namespace trivet {
namespace {

void check_count(TensorList tensors, const char* name, size_t count) {
  TRIVET_CHECK(tensors.size() == count, "expected one {} for each of {} parameters, got {}", name,
               count, tensors.size());
}

// The precision may differ, since a map converts.
void check_matches(const Tensor& tensor, const char* name, const Tensor& parameter) {
  TRIVET_CHECK(tensor.sizes() == parameter.sizes(), "{} must have its parameter's sizes {}, got {}",
               name, parameter.sizes(), tensor.sizes());
  TRIVET_CHECK(kind_of(tensor.dtype()) == kind_of(parameter.dtype()),
               "{} must be of its parameter's kind {}, got {}", name, parameter.dtype(),
               tensor.dtype());
  TRIVET_CHECK(tensor.device() == parameter.device(),
               "{} must be on its parameter's device {}, got {}", name, parameter.device(),
               tensor.device());
}

void check_overwritable(const Tensor& tensor) {
  check_writable(tensor, false);
  check_no_repeats(tensor);
}

void check_counter(const Tensor& counter, const char* name) {
  TRIVET_CHECK(counter.numel() == 1 && !is_complex(counter.dtype()),
               "{} must hold one real number, got sizes {} of {}", name, counter.sizes(),
               counter.dtype());
  check_writable(counter, false);
}

}  // namespace

// Everything that shapes a program, so that an option which is off costs no instruction.
// Its inputs are the parameter, the states, the gradient, the decay and the rule's settings.
struct ParameterUpdate::Variant {
  Rule rule;
  size_t state_count;
  bool maximize;
  bool decays;
  bool decoupled;

  Values build(List<Value> inputs) const {
    const List<Value> state = inputs.drop_first(1).first(state_count);
    const List<Value> rest = inputs.drop_first(1 + state_count);
    UpdatedElement x{inputs[0], maximize ? -rest[0] : rest[0], Values(state.begin(), state.end())};
    if (decays && decoupled) x.parameter = x.parameter * rest[1];
    if (decays && !decoupled) x.gradient = fn::mul_add(rest[1], x.parameter, x.gradient);
    rule(x, rest.drop_first(2));
    Values outputs{x.parameter};
    outputs.append(x.state.begin(), x.state.end());
    return outputs;
  }

  bool operator==(const Variant&) const = default;

  // Formulas are never freed, so all threads share them. The list only grows at its head, so a step
  // takes no lock that a fork could inherit.
  Formula formula(size_t input_count) const {
    struct Built {
      Variant variant;
      Formula formula;
      const Built* earlier;
    };
    static constinit std::atomic<const Built*> latest = nullptr;
    for (const Built* built = latest; built != nullptr; built = built->earlier) {
      if (built->variant == *this) return built->formula;
    }
    const auto trace = [this](List<Value> inputs) { return build(inputs); };
    auto* added = new Built{*this, Formula(static_cast<int>(input_count), trace), nullptr};
    while (!latest.compare_exchange_weak(added->earlier, added)) {
    }
    return added->formula;
  }
};

ParameterUpdate::ParameterUpdate(TensorList parameters, TensorList gradients, List<State> states,
                                 List<State> counters, WeightDecay decay, bool maximize)
    : parameters_(parameters), gradients_(gradients), decay_(decay), maximize_(maximize) {
  check_count(gradients, "gradient", parameters.size());
  for (size_t i = 0; i < parameters.size(); ++i) {
    check_inexact(parameters[i], "a parameter");
    check_overwritable(parameters[i]);
    check_matches(gradients[i], "a gradient", parameters[i]);
  }
  for (const State& state : states) {
    if (state.optional && state.tensors.empty()) continue;
    check_count(state.tensors, state.name, parameters.size());
    for (size_t i = 0; i < parameters.size(); ++i) {
      check_matches(state.tensors[i], state.name, parameters[i]);
      check_overwritable(state.tensors[i]);
    }
    states_.push_back(state.tensors);
  }
  for (const State& counter : counters) {
    check_count(counter.tensors, counter.name, parameters.size());
    for (const Tensor& tensor : counter.tensors) check_counter(tensor, counter.name);
  }
}

void ParameterUpdate::run(size_t index, Rule rule, List<MapInput> settings) const {
  const Tensor& parameter = parameters_[index];
  MapInputs inputs;
  SmallVector<Operand, 1> outputs;
  inputs.reserve(states_.size() + settings.size() + 3);
  outputs.reserve(states_.size() + 1);

  // Optimizers treat a complex number as two real ones.
  Operand gradient = real_elements(gradients_[index].operand());
  const auto overwrite = [&](const Tensor& tensor) {
    const Operand& elements = outputs.emplace_back(real_elements(tensor.operand()));
    inputs.emplace_back(elements);
    if (gradient.storage == elements.storage) gradient = safe_to_read(gradient, elements);
    bump_version(tensor);
  };
  overwrite(parameter);
  for (const TensorList& state : states_) overwrite(state[index]);

  const bool decoupled = decay_.decoupled_rate.has_value();
  inputs.emplace_back(std::move(gradient));
  inputs.emplace_back(decoupled ? 1 - *decay_.decoupled_rate * decay_.strength : decay_.strength);
  inputs.append(settings.begin(), settings.end());

  const Variant variant{rule, states_.size(), maximize_, decay_.strength != 0, decoupled};
  const Formula formula = variant.formula(inputs.size());
  run_map(formula, real_dtype(parameter.dtype()), std::move(inputs), std::move(outputs));
}

double read_counter(const Tensor& counter) { return read_scalar(counter.operand()).to_double(); }

void write_counter(const Tensor& counter, double value) {
  double element = 0;  // room for any real dtype
  Scalar(value).store(&element, counter.dtype());
  write_elements(&element, counter.operand());
  bump_version(counter);
}

double advance(const Tensor& step) {
  const double count = read_counter(step) + 1;
  write_counter(step, count);
  return count;
}

}  // namespace trivet
