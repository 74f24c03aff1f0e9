// Connectionist temporal classification: the negative log-likelihood of a target, summed over its
// alignments. An alignment walks through the states blank, label 0, blank, label 1, ..., blank.

#include "ops/ctc_loss.inc"

#include <algorithm>

#include "kernel/host.h"
#include "ops/compare.h"
#include "ops/copy.h"
#include "ops/factory.h"
#include "ops/indexing.h"
#include "ops/padding.h"
#include "ops/reduce.h"
#include "ops/split.h"
#include "ops/support/checks.h"
#include "ops/support/loss_reduction.h"
#include "ops/support/operators.h"
#include "ops/support/pointwise.h"
#include "ops/view.h"

namespace trivet {
namespace {

constexpr double kImpossible = -std::numeric_limits<double>::infinity();

// log(exp(a) + exp(b) + exp(c)), whose gradient is zero, not NaN, where all three are impossible.
Value log_add(Value a, Value b, Value c) {
  const Value largest = fn::detach(fn::max(a, fn::max(b, c)));
  const Value total = fn::exp(a - largest) + fn::exp(b - largest) + fn::exp(c - largest);
  return fn::select(largest == kImpossible, kImpossible, largest + fn::log(total));
}

template <class Lambda, class... Arguments>
Tensor evaluate(Lambda lambda, const Arguments&... arguments) {
  return pointwise("CtcLoss", kFloatingOnly, lambda, arguments...).evaluate();
}

// [batch, 1]
Tensor column_of(IntList values, DeviceId device) {
  Tensor column = Tensor::empty({std::ssize(values), 1}, DType::kInt64, device);
  write_elements(values.data(), column.operand());
  return column;
}

// Each state's entry `distance` states earlier.
Tensor shifted(const Tensor& states, int64_t distance, const Scalar& fill) {
  return narrow(constant_pad_nd(states, {distance, 0}, fill), 1, 0, states.size(1));
}

// [batch, states]: the class of each state. `targets` are padded rows, or else joined end to end.
Tensor state_classes(const Tensor& targets, IntList lengths, int64_t blank) {
  const int64_t batch = std::ssize(lengths);
  const int64_t longest = std::ranges::max(lengths);
  const bool is_padded = targets.dim() == 2;
  TRIVET_CHECK(std::ranges::min(lengths) >= 0 && longest <= targets.size(-1),
               "target_lengths must be from 0 to {}, got {}", targets.size(-1), lengths);
  Shape starts{0};
  for (const int64_t length : lengths)
    starts.push_back(starts.back() + (is_padded ? targets.size(1) : length));
  TRIVET_CHECK(targets.dim() <= 2 && starts.back() == targets.numel(),
               "targets of sizes {} do not match target_lengths {}", targets.sizes(), lengths);

  const DeviceId device = targets.device();
  const TensorOptions options{DType::kInt64, device};
  const Tensor labels = constant_pad_nd(flatten(to_dtype(targets, DType::kInt64)), {0, 1}, blank);
  const Tensor rank = arange(longest, options);
  const Tensor source = masked_fill(column_of(IntList(starts).first(batch), device) + rank,
                                    rank >= column_of(lengths, device), targets.numel());
  Tensor classes = full({batch, 2 * longest + 1}, blank, options);
  copy_(slice(classes, 1, 1, 2 * longest + 1, 2), take(labels, source));
  return classes;
}

// [batch, states]: the log-probability of being in each state after a sequence's last step.
Tensor final_states(const Tensor& log_probs, const Tensor& classes, const Tensor& lengths) {
  const auto advance = [](Value stay, Value next, Value skip, Value may_skip, Value emit,
                          Value running) {
    return fn::select(running, emit + log_add(stay, next, fn::select(may_skip, skip, kImpossible)),
                      stay);
  };
  const Tensor emissions = gather(log_probs, 2, expand(classes, {log_probs.size(0), -1, -1}));
  // A blank may be skipped, unless it separates equal labels.
  const Tensor may_skip = classes != shifted(classes, 2, -1);
  Tensor states = full(classes.sizes(), kImpossible, TensorOptions::like(log_probs));
  fill_(select(states, 1, 0), 0);
  int64_t step = 0;
  for (const Tensor& emission : unbind(emissions, 0)) {
    states = evaluate(advance, states, shifted(states, 1, kImpossible),
                      shifted(states, 2, kImpossible), may_skip, emission, lengths > step++);
  }
  return states;
}

// [batch, 1] zeros that add exp(log_probs) to the gradient, as PyTorch's kernel does. A preceding
// log_softmax cancels the term.
Tensor normalization_gradient(const Tensor& log_probs, const Tensor& lengths) {
  const Tensor steps = view(arange(log_probs.size(0), TensorOptions::like(lengths)), {-1, 1, 1});
  const auto term = [](Value x, Value running) {
    return fn::with_slope(running * 0, x, fn::select(running, fn::exp(x), 0));
  };
  return unsqueeze(sum(evaluate(term, log_probs, steps < lengths), IntList{0, 2}), 1);
}

}  // namespace

TRIVET_OP(ctc_loss,
          "ctc_loss(Tensor log_probs, Tensor targets, int[] input_lengths, int[] target_lengths, "
          "int blank=0, str reduction='mean', bool zero_infinity=False) -> Tensor",
          functional, autocast(float32)) {
  const LossReduction reduce = parse_reduction(reduction);
  check_floating(log_probs, "log_probs");
  TRIVET_CHECK((log_probs.dim() == 2 || log_probs.dim() == 3) && log_probs.numel() > 0,
               "log_probs must be [steps, batch, classes] or [steps, classes], got sizes {}",
               log_probs.sizes());
  const Tensor batched = log_probs.dim() == 3 ? log_probs : unsqueeze(log_probs, 1);
  TRIVET_CHECK(blank >= 0 && blank < batched.size(2), "blank must be one of {} classes, got {}",
               batched.size(2), blank);
  TRIVET_CHECK(
      std::ssize(input_lengths) == batched.size(1) && target_lengths.size() == input_lengths.size(),
      "each of {} sequences needs two lengths, got {} and {}", batched.size(1), input_lengths,
      target_lengths);
  TRIVET_CHECK(
      std::ranges::min(input_lengths) >= 0 && std::ranges::max(input_lengths) <= batched.size(0),
      "input_lengths must be from 0 to {}, got {}", batched.size(0), input_lengths);

  const Tensor steps = column_of(input_lengths, batched.device());
  const Tensor labels = column_of(target_lengths, batched.device());
  // Programs keep the targets on the host, where cuDNN wants them.
  const Tensor classes = state_classes(to(targets, batched.device()), target_lengths, blank);
  const Tensor states = final_states(batched, classes, steps);
  // An alignment ends on the last label or on the blank after it.
  const auto finish = [](Value on_blank, Value on_label, Value zero, Value labels, Value divides,
                         Value zeroes_infinity) {
    const Value loss = zero - log_add(on_blank, on_label, kImpossible);
    const Value share = loss / fn::select(divides, fn::max(labels, 1), 1);
    return fn::select(zeroes_infinity && loss == -kImpossible, 0, share);
  };
  const Tensor losses = evaluate(finish, gather(states, 1, labels * 2),
                                 gather(shifted(states, 1, kImpossible), 1, labels * 2),
                                 normalization_gradient(batched, steps), labels,
                                 reduce == LossReduction::kMean, zero_infinity);
  return reduce_losses(reshape(losses, IntList(log_probs.sizes()).drop_first(1).drop_last(1)),
                       reduce);
}

}  // namespace trivet
