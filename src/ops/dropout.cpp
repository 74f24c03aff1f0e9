#include "ops/dropout.inc"

#include <algorithm>
#include <cmath>

#include "autograd/tape.h"
#include "kernel/submit.h"
#include "ops/arithmetic.h"
#include "ops/support/checks.h"
#include "ops/support/layer_formulas.h"
#include "ops/support/operators.h"

namespace trivet {
namespace {

// A random mask that is never stored: each use draws it again from the key.
class Mask {
 public:
  // One draw for each index of the first `drawn_dims` dims, shared along the others.
  Mask(double p, double scale, int64_t drawn_dims)
      : key_(static_cast<int64_t>(default_generator()->next64())),
        p_(p),
        scale_(p == 1 ? 0 : scale),
        drawn_dims_(drawn_dims) {}

  Tensor applied_to(const Tensor& input) const {
    Tensor output = input.similar();
    write(input.operand(), output.operand());
    if (Tape tape{"Dropout", {input}}) record(tape, output);
    return output;
  }

  Tensor apply_in_place(const Tensor& input) const {
    check_no_repeats(input);
    InPlaceTape tape("Dropout", {input});
    write(input.operand(), input.operand());
    if (tape) record(tape, input);
    return input;
  }

 private:
  template <class AnyTape>
  void record(AnyTape& tape, const Tensor& output) const {
    tape.record(output,
                [*this](const Backward& pass) { return Gradients{applied_to(pass.grad())}; });
  }

  void write(const Operand& input, const Operand& output) const {
    static const Formula kMasked([](Value x, Value key, Value counter, Value p, Value scale) {
      return x * fn::select(fn::uniform(key, counter) < p, 0, scale);
    });
    const IntList drawn = IntList(input.sizes).first(drawn_dims_);
    const MapInput counter = MapInput::counter(drawn, contiguous_strides(drawn));
    if (drawn_dims_ == input.rank()) {
      run_map(kMasked, input.dtype, {input, key_, counter, p_, scale_}, {output});
      return;
    }
    static const Formula kProduct([](Value x, Value factor) { return x * factor; });
    Operand factors = Operand::empty(drawn, compute_dtype(input.dtype), input.device());
    run_map(kMasked, input.dtype, {1, key_, counter, p_, scale_}, {factors});
    while (factors.rank() < input.rank()) factors = factors.unsqueeze(factors.rank());
    run_map(kProduct, input.dtype, {input, factors}, {output});
  }

  int64_t key_;
  double p_;
  double scale_;
  int64_t drawn_dims_;
};

// Checks the arguments, and tells whether there is anything to do.
bool drops(const Tensor& input, double p, bool training) {
  TRIVET_CHECK_VALUE(p >= 0 && p <= 1, "p must be between 0 and 1, got {}", p);
  if (!training || p == 0 || input.numel() == 0) return false;
  check_floating(input, "input");
  return true;
}

enum Placement : uint8_t { kNewTensor, kInPlace };

Tensor drop(const Tensor& input, double p, bool training, int64_t drawn_dims, Placement placement) {
  if (!drops(input, p, training)) return input;
  const Mask mask(p, 1 / (1 - p), drawn_dims);
  return placement == kInPlace ? mask.apply_in_place(input) : mask.applied_to(input);
}

// Dropped elements take SELU's lowest value, and an affine map restores the mean and the variance.
Tensor drop_to_saturation(const Tensor& input, double p, bool training, int64_t drawn_dims,
                          Placement placement) {
  if (!drops(input, p, training)) return input;
  const double scale = p == 1 ? 0 : 1 / std::sqrt((1 - p) * (1 + p * std::pow(kSeluSaturation, 2)));
  const double dropped = scale * kSeluSaturation * (p - 1);
  const Tensor raised =
      placement == kInPlace ? add_(input, kSeluSaturation) : input + kSeluSaturation;
  return add_(Mask(p, scale, drawn_dims).apply_in_place(raised), dropped);
}

// These three give the number of dims up to and including the channels.

int64_t batch_and_channels(const Tensor& input) {
  TRIVET_CHECK(input.dim() >= 2, "input must have at least 2 dims, got sizes {}", input.sizes());
  return 2;
}

int64_t dims_before_length(const Tensor& input) {
  TRIVET_CHECK(input.dim() == 2 || input.dim() == 3, "input must have 2 or 3 dims, got sizes {}",
               input.sizes());
  return input.dim() - 1;
}

int64_t dims_before_volume(const Tensor& input) {
  return input.dim() == 5 ? 2 : std::min<int64_t>(input.dim(), 1);
}

}  // namespace

TRIVET_OP(dropout, "dropout(Tensor input, float p=0.5, bool training=True) -> Tensor", functional) {
  return drop(input, p, training, input.dim(), kNewTensor);
}

TRIVET_OP(dropout_, "dropout_(Tensor input, float p=0.5, bool training=True) -> Tensor",
          functional) {
  return drop(input, p, training, input.dim(), kInPlace);
}

TRIVET_OP(dropout_function, "dropout(Tensor input, float p, bool train) -> Tensor", function) {
  return dropout(input, p, train);
}

TRIVET_OP(dropout1d, "dropout1d(Tensor input, float p=0.5, bool training=True) -> Tensor",
          functional) {
  return drop(input, p, training, dims_before_length(input), kNewTensor);
}

TRIVET_OP(dropout1d_, "dropout1d_(Tensor input, float p=0.5, bool training=True) -> Tensor",
          functional) {
  return drop(input, p, training, dims_before_length(input), kInPlace);
}

TRIVET_OP(dropout2d, "dropout2d(Tensor input, float p=0.5, bool training=True) -> Tensor",
          functional) {
  return drop(input, p, training, batch_and_channels(input), kNewTensor);
}

TRIVET_OP(dropout2d_, "dropout2d_(Tensor input, float p=0.5, bool training=True) -> Tensor",
          functional) {
  return drop(input, p, training, batch_and_channels(input), kInPlace);
}

TRIVET_OP(dropout3d, "dropout3d(Tensor input, float p=0.5, bool training=True) -> Tensor",
          functional) {
  return drop(input, p, training, dims_before_volume(input), kNewTensor);
}

TRIVET_OP(dropout3d_, "dropout3d_(Tensor input, float p=0.5, bool training=True) -> Tensor",
          functional) {
  return drop(input, p, training, dims_before_volume(input), kInPlace);
}

TRIVET_OP(alpha_dropout, "alpha_dropout(Tensor input, float p=0.5, bool training=False) -> Tensor",
          functional) {
  return drop_to_saturation(input, p, training, input.dim(), kNewTensor);
}

TRIVET_OP(alpha_dropout_,
          "alpha_dropout_(Tensor input, float p=0.5, bool training=False) -> Tensor", functional) {
  return drop_to_saturation(input, p, training, input.dim(), kInPlace);
}

TRIVET_OP(feature_alpha_dropout,
          "feature_alpha_dropout(Tensor input, float p=0.5, bool training=False) -> Tensor",
          functional) {
  return drop_to_saturation(input, p, training, training && p > 0 ? batch_and_channels(input) : 0,
                            kNewTensor);
}

TRIVET_OP(feature_alpha_dropout_,
          "feature_alpha_dropout_(Tensor input, float p=0.5, bool training=False) -> Tensor",
          functional) {
  return drop_to_saturation(input, p, training, training && p > 0 ? batch_and_channels(input) : 0,
                            kInPlace);
}

}  // namespace trivet
