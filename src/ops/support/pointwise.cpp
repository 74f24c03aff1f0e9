#include "ops/support/pointwise.h"

#include <algorithm>

#include "autograd/tape.h"
#include "kernel/host.h"
#include "kernel/submit.h"
#include "ops/copy.h"
#include "ops/factory.h"
#include "ops/reduce.h"
#include "ops/support/checks.h"
#include "ops/support/operators.h"
#include "ops/support/registry.h"
#include "ops/view.h"

namespace trivet {
namespace {

DType apply_rule(TypeRule rule, DType promoted) {
  TRIVET_CHECK_IMPLEMENTED(rule != kNumeric || promoted != DType::kBool,
                           "expected numbers, got bool. Use the logical ops on masks");
  TRIVET_CHECK_IMPLEMENTED(rule != kFloatingOnly || is_inexact(promoted),
                           "expected a floating-point dtype, got {}", promoted);
  TRIVET_CHECK_IMPLEMENTED(rule != kIntegralOnly || !is_inexact(promoted),
                           "expected an integer or bool dtype, got {}", promoted);
  return rule == kToFloating ? floating_result(promoted) : promoted;
}

// The gradient of a pointwise op: each input's is one more pointwise op.
struct PointwiseGradient {
  struct Argument {
    Saved tensor;
    Scalar scalar;  // stands in for a tensor that no derivative reads, too
  };

  Gradients of(const Backward& pass, const Tensor& output_gradient) const {
    const int count = formula.input_count();
    SmallVector<Tensor, 4> unpacked;
    for (const Argument& argument : arguments) unpacked.push_back(pass[argument.tensor]);
    Gradients gradients(count);
    for (int input = 0; input < count; ++input) {
      if (!pass.needs(input)) continue;
      const Formula derivative = formula.derivative(input);
      if (derivative.returns(count + 1)) {
        gradients[input] = output_gradient;
        continue;
      }
      Pointwise bound("Derivative", kPromote, derivative);
      for (int i = 0; i <= count; ++i) {
        const bool is_read = unpacked[i].defined() && derivative.reads(i);
        bound.add(Unpromoted{is_read ? TensorOrScalar(unpacked[i]) : arguments[i].scalar});
      }
      bound.add(Unpromoted{output_gradient});
      gradients[input] = std::move(bound).in_dtype(dtype).evaluate();
    }
    return gradients;
  }
  Gradients operator()(const Backward& pass) const { return of(pass, pass.grad()); }

  Formula formula;
  DType dtype;
  SmallVector<Argument, 4> arguments;  // the op's, and then its result
};

}  // namespace

// What follows from a pointwise op's arguments.
class Pointwise::Evaluation {
 public:
  explicit Evaluation(const Pointwise& op)
      : dtype(op.dtype_ ? *op.dtype_ : apply_rule(op.rule_, op.promotion_.result())),
        result_dtype(op.rule_ == kToBool ? DType::kBool : dtype),
        op_(op) {
    for (const TensorOrScalar& argument : op.arguments_) {
      if (!argument.is_tensor()) continue;
      const Tensor& tensor = argument.tensor();
      if (sizes.empty()) {
        sizes = tensor.sizes();
      } else if (sizes != tensor.sizes()) {
        sizes = broadcast_shapes(sizes, tensor.sizes());
      }
      if (!tensor.device().is_cpu()) device = tensor.device();
      needs_tape = needs_tape || tensor.requires_grad();
    }
    needs_tape = needs_tape && GradMode::is_taping() && is_floating(result_dtype);
  }

  // Truth values are exact in float32, whose vectors hold twice as many as those of int64.
  const Program& program() const {
    const bool is_logic = dtype == DType::kBool && op_.rule_ != kIntegralOnly;
    return op_.formula_.program(is_logic ? DType::kFloat32 : dtype);
  }

  // For a tape; undefined where the argument is a number.
  SmallVector<Tensor, 4> tensors() const {
    SmallVector<Tensor, 4> found;
    for (const TensorOrScalar& argument : op_.arguments_) found.push_back(argument.tensor());
    return found;
  }

  Tensor make_result() const {
    Operand result = Operand::empty(sizes, result_dtype, device);
    const auto is_plain = [](const TensorOrScalar& argument) {
      return !argument.is_tensor() || argument.tensor().is_contiguous();
    };
    if (!op_.is_contiguous_ && !std::ranges::all_of(op_.arguments_, is_plain)) {
      SmallVector<Shape, 4> strides;
      for (const TensorOrScalar& argument : op_.arguments_) {
        if (argument.is_tensor())
          strides.push_back(argument.tensor().operand().expand(sizes).strides);
      }
      result.strides = strides_like(sizes, strides);
    }
    return Tensor(std::move(result));
  }

  MapInputs inputs() const {
    // A float16 element equals 0.1 only if 0.1 is rounded the same way.
    const bool rounds = op_.rule_ == kToBool && is_half(dtype);
    const auto rounded = [&](const Scalar& number) { return rounds ? number.cast(dtype) : number; };
    MapInputs found;
    for (const TensorOrScalar& argument : op_.arguments_) {
      const Tensor& tensor = argument.tensor();
      if (!tensor.defined()) {
        found.emplace_back(rounded(argument.scalar()));
      } else if (!device.is_cpu() && tensor.dim() == 0 && tensor.device().is_cpu()) {
        found.emplace_back(rounded(read_scalar(tensor.operand())));
      } else if (rounds && tensor.dtype() != dtype) {
        found.emplace_back(contiguous_copy(tensor.operand(), dtype));
      } else {
        check_real(tensor, "this argument");
        found.emplace_back(tensor.operand());
      }
    }
    return found;
  }

  // Whether a needed derivative reads that argument; one past the last is the result.
  bool is_read(const auto& tape, int argument) const {
    for (int input = 0; input < op_.formula_.input_count(); ++input) {
      if (tape.needs(input) && op_.formula_.derivative(input).reads(argument)) return true;
    }
    return false;
  }

  // Call before the op runs. An argument that `result` is about to overwrite is cloned.
  PointwiseGradient gradient(auto& tape, const Tensor& result) const {
    PointwiseGradient made{op_.formula_, dtype};
    int position = 0;
    for (const TensorOrScalar& argument : op_.arguments_) {
      Tensor kept = is_read(tape, position++) ? argument.tensor() : Tensor();
      if (kept.defined() && kept.storage() == result.storage()) kept = clone(kept);
      made.arguments.push_back({tape.save(kept), argument.scalar()});
    }
    made.arguments.push_back({is_read(tape, position) ? tape.save(result) : Saved()});
    return made;
  }

  Tensor compose_complex() const {
    TRIVET_CHECK_IMPLEMENTED(op_.complex_form_ != nullptr, "expected a real dtype, got {}", dtype);
    std::vector<Tensor> converted;
    for (const TensorOrScalar& argument : op_.arguments_) {
      const bool is_promoted = (op_.promoted_ >> converted.size() & 1U) != 0;
      if (argument.is_tensor()) {
        converted.push_back(is_promoted ? to_dtype(argument.tensor(), dtype) : argument.tensor());
      } else {
        converted.push_back(full({}, argument.scalar(), {dtype, device}));
      }
    }
    return op_.complex_form_(converted);
  }

  DType dtype;
  DType result_dtype;
  Shape sizes;
  DeviceId device;
  bool needs_tape = false;

 private:
  const Pointwise& op_;
};

Tensor Pointwise::evaluate() const {
  const Evaluation op(*this);
  if (is_complex(op.dtype)) return op.compose_complex();
  Tensor result = op.make_result();
  submit(MapCall{&op.program(), op.inputs(), {result.operand()}});
  if (op.needs_tape) {
    Tape tape(op_, op.tensors());
    tape.record(result, op.gradient(tape, result));
  }
  return result;
}

Tensor Pointwise::evaluate_in_place() const {
  const Evaluation op(*this);
  TRIVET_CHECK_TYPE(arguments_[0].is_tensor(), "the first argument must be a tensor, got {}",
                    arguments_[0].scalar());
  const Tensor& target = arguments_[0].tensor();
  if (is_complex(op.dtype)) {
    Pointwise on_copy = *this;
    on_copy.arguments_[0] = input_before_overwrite(target);
    return overwrite(target, on_copy.evaluate());
  }
  check_can_hold(target, op.sizes, op.result_dtype);
  check_no_repeats(target);
  MapInputs inputs = op.inputs();
  for (MapInput& input : inputs) {
    if (input.operand.defined()) input.operand = safe_to_read(input.operand, target.operand());
  }
  InPlaceTape tape(op_, op.tensors());
  std::optional<PointwiseGradient> gradient;
  if (tape && op.needs_tape) gradient = op.gradient(tape, target);
  submit(MapCall{&op.program(), std::move(inputs), {target.operand()}});
  if (gradient) {
    tape.record(target, std::move(*gradient));
  } else if (tape) {  // a comparison, written over a tensor with history
    tape.record(target, [](const Backward& pass) { return Gradients{zeros_like(pass.grad())}; });
  }
  return target;
}

Tensor Pointwise::evaluate_sum(IntList kept_sizes, double divisor) const {
  const Evaluation op(*this);
  Tape tape(op_, op.tensors());
  if (!is_floating(op.result_dtype) || op.is_read(tape, formula_.input_count())) {
    const Tensor total = sum_to_size(evaluate(), kept_sizes);
    return divisor == 1 ? total : total / divisor;
  }
  Tensor result = Tensor::empty(kept_sizes, op.dtype, op.device);
  Operand totals = result.operand();
  while (totals.sizes.size() < op.sizes.size()) totals = totals.unsqueeze(0);
  run_reduce(formula_, op.dtype, op.sizes, op.inputs(), {{totals, Reducer::kSum, divisor}});
  if (tape) {
    tape.record(result, [terms = op.gradient(tape, result), sizes = op.sizes,
                         divisor](const Backward& pass) {
      // A half would lose most of the quotient's digits.
      const Tensor grad = to_dtype(pass.grad(), compute_dtype(terms.dtype));
      return terms.of(pass, expand(divisor == 1 ? grad : grad / divisor, sizes));
    });
  }
  return result;
}

}  // namespace trivet
