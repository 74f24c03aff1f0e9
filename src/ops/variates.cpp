// Samples that take a varying number of draws each, so the host makes them one at a time, in
// float64, whatever the device.

#include "ops/variates.inc"

#include <algorithm>
#include <cmath>
#include <complex>
#include <limits>
#include <vector>

#include "autograd/tape.h"
#include "base/function_ref.h"
#include "kernel/host.h"
#include "ops/arithmetic.h"
#include "ops/copy.h"
#include "ops/factory.h"
#include "ops/reduce.h"
#include "ops/support/checks.h"
#include "ops/support/draws.h"
#include "ops/support/host_values.h"
#include "ops/support/operators.h"
#include "ops/view.h"

namespace trivet {
namespace {

// `function` of the elements of tensors that broadcast, as a float64 tensor on the CPU.
Tensor map_on_host(TensorList inputs, FunctionRef<double(List<double>)> function) {
  const NoGrad no_grad;
  Shape sizes;
  for (const Tensor& input : inputs) sizes = broadcast_shapes(sizes, input.sizes());
  if (inputs[0].device().is_meta()) {
    return Tensor::empty(sizes, DType::kFloat64, inputs[0].device());
  }
  Tensor result = Tensor::empty(sizes, DType::kFloat64, kCpu);
  std::vector<std::vector<double>> columns;
  for (const Tensor& input : inputs) {
    read_elements(copy_(result, input).operand(), columns.emplace_back(result.numel()).data());
  }
  SmallVector<double, 3> arguments(inputs.size());
  for (size_t i = 0; i < columns[0].size(); ++i) {
    for (size_t k = 0; k < columns.size(); ++k) arguments[k] = columns[k][i];
    columns[0][i] = function(arguments);
  }
  write_elements(columns[0].data(), result.operand());
  return result;
}

Tensor stored_like(const Tensor& values, const Tensor& model) {
  return copy_(model.new_empty(values.sizes()), values);
}

// Marsaglia and Tsang (2000). Below a shape of 1, it scales down a sample for the shape plus 1.
double next_gamma(double shape, Generator& generator) {
  if (!(shape > 0 && std::isfinite(shape))) return shape < 0 ? std::nan("") : shape;
  const double shrink = shape < 1 ? std::pow(1 - next_uniform(generator), 1 / shape) : 1;
  const double centre = (shape < 1 ? shape + 1 : shape) - 1.0 / 3;
  while (true) {
    const double z = next_normal(generator);
    const double cube = std::pow(1 + z / std::sqrt(9 * centre), 3);
    if (cube <= 0) continue;
    if (std::log1p(-next_uniform(generator)) < z * z / 2 + centre * (1 - cube + std::log(cube))) {
      return shrink * centre * cube;
    }
  }
}

// From this mean up, a count is sampled by rejection, and below it event by event.
constexpr double kManyEvents = 10;

// The envelope of Hörmann's transformed rejection (1993), with that paper's names.
struct Hat {
  double a;
  double b;
  double centre;
  double sure_below;  // away from the tails, a lower height is always accepted

  // `log_density` is of the distribution, in units of the hat's height.
  double sample(Generator& generator, double last, FunctionRef<double(double)> log_density) const {
    while (true) {
      const double u = next_uniform(generator) - 0.5;
      const double height = next_uniform(generator);
      const double edge = 0.5 - std::abs(u);
      const double count = std::floor((2 * a / edge + b) * u + centre);
      if (count < 0 || count > last) continue;
      if (edge >= 0.07 && height <= sure_below) return count;
      if (std::log(height / (a / (edge * edge) + b)) <= log_density(count)) return count;
    }
  }
};

// std::lgamma writes a global.
double log_factorial(double count) {
  int sign = 0;
  return lgamma_r(count + 1, &sign);
}

double next_poisson(double rate, Generator& generator) {
  if (rate == 0 || std::isinf(rate)) return rate;
  if (rate < kManyEvents) {
    int64_t count = 0;
    double product = next_uniform(generator);
    for (; product > std::exp(-rate); ++count) product *= next_uniform(generator);
    return static_cast<double>(count);
  }
  const double b = 0.931 + 2.53 * std::sqrt(rate);
  const Hat hat{0.02483 * b - 0.059, b, rate + 0.43, 0.9277 - 3.6224 / (b - 2)};
  return hat.sample(generator, std::numeric_limits<double>::max(), [&](double count) {
    return count * std::log(rate) - rate - log_factorial(count) -
           std::log(1.1239 + 1.1328 / (b - 3.4));
  });
}

double next_binomial(double trials, double chance, Generator& generator) {
  if (trials <= 0 || chance <= 0) return 0;
  if (!std::isfinite(trials * chance)) return trials * chance;
  if (chance > 0.5) return trials - next_binomial(trials, 1 - chance, generator);
  if (trials * chance < kManyEvents) {
    const auto wait = [&] {
      return std::ceil(std::log(next_uniform(generator)) / std::log1p(-chance));
    };
    int64_t count = 0;
    double used = wait();
    for (; used <= trials; ++count) used += wait();
    return static_cast<double>(count);
  }
  const double deviation = std::sqrt(trials * chance * (1 - chance));
  const double b = 1.15 + 2.53 * deviation;
  const Hat hat{0.0248 * b + 0.01 * chance - 0.0873, b, trials * chance + 0.5, 0.92 - 4.2 / b};
  const auto log_weight = [&](double count) {
    return count * std::log(chance / (1 - chance)) - log_factorial(count) -
           log_factorial(trials - count);
  };
  return hat.sample(generator, trials, [&](double count) {
    return log_weight(count) - log_weight(std::floor((trials + 1) * chance)) -
           std::log((2.83 + 5.1 / b) * deviation);
  });
}

// A sample x moves with a parameter so that its quantile stays put: by -(dF/dparameter) / (dF/dx).
// Each F below is a closed factor times a continued fraction. The fraction's derivative comes from
// giving the parameter a tiny imaginary part, which loses no digits as a difference would.
using Nudged = std::complex<double>;
constexpr double kNudge = 1e-100;
constexpr int kMostTerms = 100'000;

// 1 / (1 + t(1) / (1 + t(2) / ...)), by Lentz's method.
Nudged continued_fraction(FunctionRef<Nudged(int)> term) {
  Nudged value = 1;
  Nudged above = 1;
  Nudged below = 0;
  for (int n = 1, settled = 0; n < kMostTerms && settled < 2; ++n) {
    const Nudged t = term(n);
    above = 1.0 + t / above;
    below = 1.0 / (1.0 + t * below);
    const Nudged change = above * below;
    value *= change;
    const bool moves = std::abs(change.real() - 1) + std::abs(change.imag()) / kNudge > 1e-13;
    settled = moves ? 0 : settled + 1;
  }
  return 1.0 / value;
}

// The derivative of a factor times the fraction, over that factor.
double product_slope(double log_factor_slope, Nudged fraction) {
  return log_factor_slope * fraction.real() + fraction.imag() / kNudge;
}

double digamma_of_positive(double x) {
  if (x < 16) return digamma_of_positive(x + 1) - 1 / x;
  const double s = 1 / (x * x);
  return std::log(x) - 0.5 / x - s * (1.0 / 12 - s * (1.0 / 120 - s * (1.0 / 252 - s / 240)));
}

double gamma_slope(double shape, double x) {
  if (!(shape > 0 && x > 0)) return 0;
  const Nudged a(shape, kNudge);
  const double log_factor_slope = std::log(x) - digamma_of_positive(shape);
  if (x < shape + 1) {
    const Nudged lower = continued_fraction([&](int n) {
      const double m = std::floor(n / 2.0);
      return (n % 2 == 0 ? Nudged(m) : -(a + m)) * x / ((a + (n - 1.0)) * (a + 1.0 * n));
    });
    return -x * product_slope(log_factor_slope, lower / a);
  }
  const auto base = [&](double n) { return x + 2 * n + 1 - a; };
  const Nudged upper =
      continued_fraction([&](double n) { return n * (a - n) / (base(n - 1) * base(n)); });
  return x * product_slope(log_factor_slope, upper / base(0));
}

// The incomplete beta function over x^a (1 - x)^b / B(a, b). It converges below the mean.
Nudged beta_fraction(Nudged a, Nudged b, double x) {
  const Nudged fraction = continued_fraction([&](int n) {
    const double m = std::floor(n / 2.0);
    const Nudged top = n % 2 == 0 ? m * (b - m) : -(a + m) * (a + b + m);
    return top * x / ((a + (n - 1.0)) * (a + 1.0 * n));
  });
  return fraction / a;
}

// For x from Beta(shape, rest), dx/dshape over 1 - x.
double beta_slope(double shape, double rest, double x) {
  if (!(shape > 0 && rest > 0 && x > 0)) return 0;
  const Nudged a(shape, kNudge);
  const double log_factor_slope =
      std::log(x) - digamma_of_positive(shape) + digamma_of_positive(shape + rest);
  if (x < (shape + 1) / (shape + rest + 2)) {
    return -x * product_slope(log_factor_slope, beta_fraction(a, rest, x));
  }
  return x * product_slope(log_factor_slope, beta_fraction(rest, a, 1 - x));
}

// The smallest normal number, whose logarithm is finite on every device.
double smallest_sample(DType dtype) {
  if (dtype == DType::kFloat16) return 0x1p-14;
  return dtype == DType::kFloat64 ? std::numeric_limits<double>::min()
                                  : std::numeric_limits<float>::min();
}

double largest_below_one(DType dtype) {
  switch (dtype) {
    case DType::kBFloat16: return 1 - 0x1p-8;
    case DType::kFloat16: return 1 - 0x1p-11;
    case DType::kFloat32: return 1 - 0x1p-24;
    default: return 1 - 0x1p-53;
  }
}

Tensor gamma_samples(const Tensor& shapes, double at_least, const Ref<Generator>& generator) {
  check_floating(shapes, "input");
  return map_on_host({shapes}, [&](List<double> x) {
    return std::max(next_gamma(x[0], or_default(generator)), at_least);
  });
}

void check_first_order() {
  TRIVET_CHECK_IMPLEMENTED(!Backward::is_differentiable(),
                           "the gradient of a sample has no derivative: leave create_graph False");
}

}  // namespace

TRIVET_OP(standard_gamma, "_standard_gamma(Tensor input, Generator? generator=None) -> Tensor",
          function) {
  Tensor result =
      stored_like(gamma_samples(input, smallest_sample(input.dtype()), generator), input);
  if (Tape tape{"StandardGamma", {input}}) {
    tape.record(result, [shapes = tape.save(input), x = tape.save(result)](const Backward& pass) {
      check_first_order();
      const Tensor slopes = map_on_host({pass[shapes], pass[x]},
                                        [](List<double> at) { return gamma_slope(at[0], at[1]); });
      return Gradients{pass.grad() * stored_like(slopes, pass.grad())};
    });
  }
  return result;
}

// Each part alone has a beta distribution. When one grows, the others shrink in proportion
// (Jankowiak and Obermeyer, 2018).
TRIVET_OP(sample_dirichlet, "_sample_dirichlet(Tensor input, Generator? generator=None) -> Tensor",
          function) {
  const Tensor parts = gamma_samples(input, smallest_sample(DType::kFloat64), generator);
  const Tensor shares =
      clamp_min(parts / sum(parts, IntList{-1}, true), smallest_sample(input.dtype()));
  Tensor result = stored_like(clamp_max(shares, largest_below_one(input.dtype())), input);
  if (Tape tape{"SampleDirichlet", {input}}) {
    tape.record(result, [shapes = tape.save(input), x = tape.save(result)](const Backward& pass) {
      check_first_order();
      const Tensor slopes =
          map_on_host({pass[shapes], sum(pass[shapes], IntList{-1}, true), pass[x]},
                      [](List<double> at) { return beta_slope(at[0], at[1] - at[0], at[2]); });
      const Tensor centred = pass.grad() - sum(pass.grad() * pass[x], IntList{-1}, true);
      return Gradients{centred * stored_like(slopes, centred)};
    });
  }
  return result;
}

TRIVET_OP(poisson, "poisson(Tensor input, Generator? generator=None) -> Tensor", function) {
  check_floating(input, "input");
  TRIVET_CHECK(all_true(input >= 0), "each rate must be a number that is not negative");
  const auto draw = [&](List<double> x) { return next_poisson(x[0], or_default(generator)); };
  Tensor result = stored_like(map_on_host({input}, draw), input);
  if (Tape tape{"Poisson", {input}}) {
    tape.record(result, [](const Backward& pass) { return Gradients{zeros_like(pass.grad())}; });
  }
  return result;
}

TRIVET_OP(binomial, "binomial(Tensor count, Tensor prob, Generator? generator=None) -> Tensor",
          function) {
  check_floating(count, "count");
  check_floating(prob, "prob");
  const auto draw = [&](List<double> x) {
    return next_binomial(x[0], x[1], or_default(generator));
  };
  return stored_like(map_on_host({count, prob}, draw), count);
}

}  // namespace trivet
