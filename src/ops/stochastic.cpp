// Activations that add noise while training.

#include "ops/stochastic.inc"

#include "ops/activation.h"
#include "ops/copy.h"
#include "ops/factory.h"
#include "ops/order.h"
#include "ops/random.h"
#include "ops/scatter.h"
#include "ops/softmax.h"
#include "ops/support/checks.h"
#include "ops/support/pointwise.h"

namespace trivet {

TRIVET_OP(rrelu,
          "rrelu(Tensor input, float lower=0.125, float upper=0.3333333333333333, "
          "bool training=False) -> Tensor",
          function, functional, inplace) {
  TRIVET_CHECK(lower <= upper, "lower must not exceed upper, got {} and {}", lower, upper);
  check_floating(input, "input");
  if (!training) return leaky_relu(contiguous(input), (lower + upper) / 2);
  const auto leak = [](Value x, Value slope) { return fn::select(x > 0, x, x * slope); };
  return pointwise("RreluWithNoise", kFloatingOnly, leak, input,
                   uniform_(input.similar(), lower, upper))
      .evaluate();
}

// PyTorch still takes `eps`, and ignores it.
TRIVET_OP(gumbel_softmax,
          "gumbel_softmax(Tensor logits, Tensor|Scalar tau=1, bool hard=False, float eps=1e-10, "
          "int dim=-1) -> Tensor",
          functional, autocast(none, float32)) {
  static_cast<void>(eps);
  check_floating(logits, "logits");
  const Tensor noise = exponential_(logits.new_empty(logits.sizes()));
  const auto perturb = [](Value x, Value draw, Value tau) { return (x - fn::log(draw)) / tau; };
  Tensor soft =
      softmax(pointwise("Gumbel", kFloatingOnly, perturb, logits, noise, tau).evaluate(), dim);
  if (!hard) return soft;
  const Tensor chosen =
      scatter_value_(zeros_like(soft), dim, argmax(soft, dim, /*keepdim=*/true), 1);
  const auto straight_through = [](Value one_hot, Value x) {
    return fn::with_slope(one_hot, x, 1);
  };
  return pointwise("StraightThrough", kFloatingOnly, straight_through, chosen, soft).evaluate();
}

}  // namespace trivet
