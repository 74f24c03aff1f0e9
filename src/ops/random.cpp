#include "ops/random.inc"

#include <cmath>
#include <numbers>

#include "autograd/tape.h"
#include "kernel/submit.h"
#include "ops/arithmetic.h"
#include "ops/compare.h"
#include "ops/copy.h"
#include "ops/factory.h"
#include "ops/math.h"
#include "ops/order.h"
#include "ops/reduce.h"
#include "ops/scan.h"
#include "ops/search.h"
#include "ops/support/checks.h"
#include "ops/support/draws.h"
#include "ops/support/host_values.h"
#include "ops/support/operators.h"
#include "ops/view.h"
#include "tensor/operand_views.h"

namespace trivet {
namespace {

// Ranges from here up take 64 bits a draw, which keeps the bias of the remainder small.
constexpr uint64_t kWideRange = uint64_t{1} << 28;

// For a node with two inputs.
Gradients zero_gradients(const Backward& pass) {
  return {zeros_like(pass.grad()), zeros_like(pass.grad())};
}

// Overwrites `input` through `draw`. Neither its old values nor a parameter reach the new ones.
Tensor redraw(const char* op, const Tensor& input, FunctionRef<void(const Operand&)> draw,
              const Tensor& parameter = {}) {
  check_no_repeats(input);
  InPlaceTape tape(op, {input, parameter});
  draw(real_elements(input.operand()));
  if (tape) tape.record(input, &zero_gradients);
  return input;
}

// Draws from [0, 1), laid out like `model`.
Operand uniform_like(const Operand& model, DType dtype, const Ref<Generator>& generator) {
  Operand draws = Tensor(model).similar(dtype).operand();
  draw_uniform(draws, 0, 1, or_default(generator));
  return draws;
}

// Stores a formula of a float64 draw and a number. The host makes the draws, and finishes them too,
// since an accelerator may have no float64.
void store_draws(Formula formula, const Scalar& number, const Operand& elements,
                 const Ref<Generator>& generator) {
  const bool is_staged = elements.device().is_accelerator();
  const Operand results =
      is_staged ? Tensor(elements).similar(elements.dtype, kCpu).operand() : elements;
  run_map(formula, DType::kFloat64, {uniform_like(results, DType::kFloat64, generator), number},
          {results});
  if (is_staged) run_copy(results, elements);
}

// The last of the integers from 0 up that a dtype holds without a gap.
int64_t highest_exact_integer(DType dtype) {
  switch (dtype) {
    case DType::kBFloat16: return int64_t{1} << 8;
    case DType::kFloat16: return int64_t{1} << 11;
    case DType::kFloat32: return int64_t{1} << 24;
    case DType::kFloat64: return int64_t{1} << 53;
    case DType::kUInt64: return INT64_MAX;
    default: return highest_value(dtype).to_int();
  }
}

// Where floats are more than 1 apart, a bound that draws could round past moves in by a step.
std::pair<int64_t, int64_t> narrowed_for_rounding(int64_t low, int64_t high, DType dtype) {
  if (!is_floating(dtype) || low >= high) return {low, high};
  const auto rounded = [&](int64_t value) { return Scalar(value).cast(dtype).to_double(); };
  const auto step_at = [&](int64_t value) {
    return std::exp2(std::ilogb(std::abs(static_cast<double>(value))) + 1) /
           static_cast<double>(highest_exact_integer(dtype));
  };
  const auto to_int = [](double value) { return Scalar(value).to_int(); };
  const double first = rounded(low + 1);
  const double last = rounded(high - 1);
  return {std::isfinite(first) && to_int(first) < low ? to_int(first + step_at(low + 1)) : low,
          std::isfinite(last) && to_int(last) >= high ? to_int(last - step_at(high - 1)) : high};
}

// From `low` to `last`, both included.
Tensor redraw_integers(const Tensor& input, int64_t low, int64_t last, std::optional<Bits> bits,
                       const Ref<Generator>& generator) {
  const DType dtype = input.dtype();
  const auto holds = [&](const Scalar& value) {
    return value.to_double() >= lowest_value(dtype).to_double() &&
           value.to_double() <= highest_value(dtype).to_double();
  };
  TRIVET_CHECK(low <= last && holds(low) && holds(last),
               "the range must be within what {} holds, got {} to {} inclusive", dtype, low, last);
  const uint64_t span = static_cast<uint64_t>(last) - static_cast<uint64_t>(low);
  return redraw("Random", input, [&](const Operand& elements) {
    draw_integers(elements, low, span + 1,
                  bits.value_or(span >= kWideRange - 1 ? Bits::k64 : Bits::k32),
                  or_default(generator));
  });
}

TensorOptions without_grad(TensorOptions options) {
  options.requires_grad = false;
  return options;
}

Tensor new_integers(IntList sizes, const TensorOptions& options) {
  return Tensor::empty(sizes, options.dtype.value_or(DType::kInt64), options.resolved_device());
}

Tensor sample_with_replacement(const Tensor& weights, int64_t count,
                               const Ref<Generator>& generator) {
  const Tensor totals = cumsum(weights, -1, compute_dtype(weights.dtype()));
  const Tensor draws = Tensor::empty(
      join({IntList(weights.sizes()).drop_last(1), {count}}),
      weights.device().is_accelerator() ? totals.dtype() : DType::kFloat64, weights.device());
  store_draws(formula_of([](Value u, Value scale) { return u * scale; }), 1, draws.operand(),
              generator);
  return searchsorted(totals / narrow(totals, -1, -1, 1), draws);
}

}  // namespace

TRIVET_OP(
    uniform_,
    "uniform_(Tensor input, float from=0, float to=1, *, Generator? generator=None) -> Tensor",
    method) {
  check_inexact(input, "input");
  const double limit = highest_value(real_dtype(input.dtype())).to_double();
  TRIVET_CHECK(from <= to && from >= -limit && to <= limit && to - from <= limit,
               "the range must be in order and within what {} holds, got [{}, {})", input.dtype(),
               from, to);
  return redraw("Uniform", input, [&](const Operand& elements) {
    draw_uniform(elements, from, to, or_default(generator));
  });
}

TRIVET_OP(
    normal_,
    "normal_(Tensor input, float mean=0, float std=1, *, Generator? generator=None) -> Tensor",
    method) {
  check_inexact(input, "input");
  TRIVET_CHECK(std >= 0, "std must not be negative, got {}", std);
  // The variance of a complex number is shared by its parts.
  const double deviation = is_complex(input.dtype()) ? std / std::numbers::sqrt2 : std;
  return redraw("Normal", input, [&](const Operand& elements) {
    draw_normal(elements, mean, deviation, or_default(generator));
  });
}

TRIVET_OP(random_range_,
          "random_(Tensor input, int from, int? to, *, Generator? generator=None) -> Tensor",
          method) {
  check_real(input, "input");
  if (to) {
    const auto [low, high] = narrowed_for_rounding(from, *to, input.dtype());
    TRIVET_CHECK(low < high, "the range must hold a value of {}, got [{}, {})", input.dtype(), from,
                 *to);
    return redraw_integers(input, low, high - 1, std::nullopt, generator);
  }
  const int64_t last = highest_exact_integer(input.dtype());
  if (from == INT64_MIN && last == INT64_MAX) {
    return redraw("Random", input, [&](const Operand& elements) {
      draw_integers(elements, 0, 0, Bits::k64, or_default(generator));
    });
  }
  return redraw_integers(input, from, last, std::nullopt, generator);
}

TRIVET_OP(random_below_, "random_(Tensor input, int to, *, Generator? generator=None) -> Tensor",
          method) {
  return random_range_(input, 0, to, generator);
}

TRIVET_OP(random_, "random_(Tensor input, *, Generator? generator=None) -> Tensor", method) {
  check_real(input, "input");
  return redraw_integers(input, 0, highest_exact_integer(input.dtype()),
                         size_of(input.dtype()) == 8 ? Bits::k64 : Bits::k32, generator);
}

TRIVET_OP(bernoulli_,
          "bernoulli_(Tensor input, Tensor|Scalar p=0.5, *, Generator? generator=None) -> Tensor",
          method) {
  check_real(input, "input");
  const Tensor& rates = p.tensor();
  if (p.is_tensor()) {
    check_floating(rates, "p");
    TRIVET_CHECK(broadcasts_to(rates.sizes(), input.sizes()),
                 "p must broadcast to the input, got sizes {} for {}", rates.sizes(),
                 input.sizes());
    TRIVET_CHECK(all_true(logical_and(rates >= 0, rates <= 1)), "each p must be from 0 to 1");
  } else {
    const double rate = p.scalar().to_double();
    TRIVET_CHECK(rate >= 0 && rate <= 1, "p must be from 0 to 1, got {}", rate);
  }
  const Formula is_below = formula_of([](Value u, Value rate) { return u < rate; });
  const auto draw = [&](const Operand& elements) {
    if (!p.is_tensor()) return store_draws(is_below, p.scalar(), elements, generator);
    const DType dtype = compute_dtype(rates.dtype());
    const Operand rate = safe_to_read(rates.operand(), elements);
    run_map(is_below, dtype, {uniform_like(elements, dtype, generator), rate}, {elements});
  };
  return redraw("Bernoulli", input, draw, rates);
}

TRIVET_OP(exponential_,
          "exponential_(Tensor input, float lambd=1, *, Generator? generator=None) -> Tensor",
          method) {
  TRIVET_CHECK(is_floating(input.dtype()), "input must be floating, got {}", input.dtype());
  TRIVET_CHECK(lambd > 0, "lambd must be positive, got {}", lambd);
  return redraw("Exponential", input, [&](const Operand& elements) {
    store_draws(formula_of([](Value u, Value rate) { return -fn::log1p(-u) / rate; }), lambd,
                elements, generator);
  });
}

TRIVET_OP(
    cauchy_,
    "cauchy_(Tensor input, float median=0, float sigma=1, *, Generator? generator=None) -> Tensor",
    method) {
  TRIVET_CHECK(is_floating(input.dtype()), "input must be floating, got {}", input.dtype());
  TRIVET_CHECK(sigma > 0, "sigma must be positive, got {}", sigma);
  const Formula quantile = formula_of(
      [](Value u, Value scale) { return scale * fn::tan(std::numbers::pi * (u - 0.5)); });
  redraw("Cauchy", input,
         [&](const Operand& elements) { store_draws(quantile, sigma, elements, generator); });
  return add_(input, median);
}

TRIVET_OP(geometric_, "geometric_(Tensor input, float p, *, Generator? generator=None) -> Tensor",
          method) {
  check_real(input, "input");
  TRIVET_CHECK(p > 0 && p < 1, "p must be between 0 and 1, got {}", p);
  const Formula trials =
      formula_of([](Value u, Value log_miss) { return fn::ceil(fn::log(u) / log_miss); });
  return redraw("Geometric", input, [&](const Operand& elements) {
    store_draws(trials, std::log1p(-p), elements, generator);
  });
}

TRIVET_OP(
    log_normal_,
    "log_normal_(Tensor input, float mean=1, float std=2, *, Generator? generator=None) -> Tensor",
    method) {
  check_floating(input, "input");
  TRIVET_CHECK(std > 0, "std must be positive, got {}", std);
  return copy_(input,
               exp_(normal_(input.similar(compute_dtype(input.dtype())), mean, std, generator)));
}

TRIVET_OP(rand, "rand(int[] size, *, Generator? generator=None, TensorOptions options) -> Tensor",
          function) {
  return uniform_(empty(size, without_grad(options)), 0, 1, generator);
}

TRIVET_OP(rand_like,
          "rand_like(Tensor input, *, Generator? generator=None, TensorOptions options) -> Tensor",
          function) {
  return uniform_(empty_like(input, without_grad(options)), 0, 1, generator);
}

TRIVET_OP(randn, "randn(int[] size, *, Generator? generator=None, TensorOptions options) -> Tensor",
          function) {
  return normal_(empty(size, without_grad(options)), 0, 1, generator);
}

TRIVET_OP(randn_like,
          "randn_like(Tensor input, *, Generator? generator=None, TensorOptions options) -> Tensor",
          function) {
  return normal_(empty_like(input, without_grad(options)), 0, 1, generator);
}

TRIVET_OP(randint_below,
          "randint(int high, int[] size, *, Generator? generator=None, TensorOptions options) "
          "-> Tensor",
          function) {
  return random_below_(new_integers(size, options), high, generator);
}

TRIVET_OP(randint,
          "randint(int low, int high, int[] size, *, Generator? generator=None, "
          "TensorOptions options) -> Tensor",
          function) {
  return random_range_(new_integers(size, options), low, high, generator);
}

TRIVET_OP(randint_like_below,
          "randint_like(Tensor input, int high, *, Generator? generator=None, "
          "TensorOptions options) -> Tensor",
          function) {
  return random_below_(empty_like(input, without_grad(options)), high, generator);
}

TRIVET_OP(randint_like,
          "randint_like(Tensor input, int low, int high, *, Generator? generator=None, "
          "TensorOptions options) -> Tensor",
          function) {
  return random_range_(empty_like(input, without_grad(options)), low, high, generator);
}

TRIVET_OP(randperm,
          "randperm(int n, *, Generator? generator=None, TensorOptions options) -> Tensor",
          function) {
  Tensor result = new_integers({n}, options);
  check_real(result, "the result");
  TRIVET_CHECK(n - 1 <= highest_exact_integer(result.dtype()),
               "{} cannot hold every integer below {}", result.dtype(), n);
  draw_permutation(result.operand(), or_default(generator));
  return result;
}

TRIVET_OP(normal_sized,
          "normal(float mean, float std, int[] size, *, Generator? generator=None, "
          "TensorOptions options) -> Tensor",
          function) {
  return normal_(empty(size, without_grad(options)), mean, std, generator);
}

TRIVET_OP(normal,
          "normal(Tensor|Scalar mean, Tensor|Scalar std=1, *, Generator? generator=None) -> Tensor",
          function) {
  TRIVET_CHECK_TYPE(mean.is_tensor() || std.is_tensor(), "expected a tensor, or a size");
  const Tensor& model = mean.is_tensor() ? mean.tensor() : std.tensor();
  check_inexact(model, "mean or std");
  TRIVET_CHECK(std.is_tensor() ? all_true(std.tensor() >= 0) : std.scalar().to_double() >= 0,
               "std must not be negative");
  Tensor result = model.new_empty(
      broadcast_shapes(model.sizes(), std.is_tensor() ? std.tensor().sizes() : model.sizes()));
  {
    const NoGrad no_grad;
    add_(mul_(normal_(result, 0, 1, generator), std), mean);
  }
  // As in PyTorch, the sample is a constant: write `mean + std * randn(...)` to differentiate it.
  if (Tape tape{"Normal", {mean.tensor(), std.tensor()}}) tape.record(result, &zero_gradients);
  return result;
}

TRIVET_OP(bernoulli, "bernoulli(Tensor input, *, Generator? generator=None) -> Tensor", function,
          method) {
  return bernoulli_(input.new_empty(input.sizes()), input, generator);
}

TRIVET_OP(bernoulli_rate,
          "bernoulli(Tensor input, float p, *, Generator? generator=None) -> Tensor", function,
          method) {
  return bernoulli_(input.new_empty(input.sizes()), p, generator);
}

TRIVET_OP(multinomial,
          "multinomial(Tensor input, int num_samples, bool replacement=False, *, "
          "Generator? generator=None) -> Tensor",
          function, method) {
  const NoGrad no_grad;
  TRIVET_CHECK(is_floating(input.dtype()) && (input.dim() == 1 || input.dim() == 2),
               "input must be a floating vector or matrix, got {} of sizes {}", input.dtype(),
               input.sizes());
  TRIVET_CHECK(num_samples > 0 && (replacement || num_samples <= input.size(-1)),
               "num_samples must be positive and, without replacement, at most {}, got {}",
               input.size(-1), num_samples);
  TRIVET_CHECK(input.size(-1) > 0, "there must be something to sample, got sizes {}",
               input.sizes());
  const Tensor largest = amax(input, {-1});
  TRIVET_CHECK(
      all_true(logical_and(amin(input, {-1}) >= 0, logical_and(largest > 0, isfinite(largest)))),
      "weights must be finite and not negative, and each row must have one above zero");
  if (replacement && num_samples > 1) return sample_with_replacement(input, num_samples, generator);
  // A race of exponential clocks, each as fast as its weight, ends in the order of a sample.
  return topk(input / exponential_(input.similar(), 1, generator), num_samples)[1];
}

}  // namespace trivet
