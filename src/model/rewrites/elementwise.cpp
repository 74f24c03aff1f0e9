#include <cmath>
#include <limits>
#include <numbers>

#include "model/rewrites/rewrites.h"

namespace trivet::model {
namespace {

using A = const Arguments&;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

Term exp(const Term& x) { return call("exp", {x}); }
Term log(const Term& x) { return call("log", {x}); }
Term abs(const Term& x) { return call("abs", {x}); }
Term above(const Term& a, const Term& b) { return call("gt", {a, b}); }
Term choose(const Term& condition, const Term& a, const Term& b) {
  return call("where", {condition, a, b});
}
// In the dtype of the op's result, as `sqrt` takes an integer.
Term widened(A a) { return converted(a.x, a.result().dtype); }
// As the op's kernel loads it, so that no step overflows an integer or a half.
Term loaded(A a, const Term& argument) {
  const DType dtype = a.result().dtype;
  return argument.is_fixed() ? argument
                             : converted(argument, is_half(dtype) ? DType::kFloat32 : dtype);
}

Term clamped(A a, const Term& least, const Term& most) {
  const DType dtype = a.result().dtype;
  Term x = widened(a);
  if (!least.is_none()) x = call("maximum", {x, converted(least, dtype)});
  return most.is_none() ? x : call("minimum", {x, converted(most, dtype)});
}

Term leaky(const Term& x, const Term& slope) { return choose(above(x, 0), x, x * slope); }

Term elu(const Term& x, const Term& exponent, const Term& alpha) {
  return choose(above(x, 0), x, (exp(exponent) - 1) * alpha);
}

Term gelu(A a) {
  const Term& x = a.x;
  if (a.node.text("approximate") == "none") {
    return x * 0.5 * (call("erf", {x * std::sqrt(0.5)}) + 1);
  }
  const Term inner = (x + x * x * x * 0.044715) * std::sqrt(2 / std::numbers::pi);
  return x * 0.5 * (call("tanh", {inner}) + 1);
}

Term softplus(A a) {
  const Term x = loaded(a, a.x);
  const Term scaled = x * a["beta"];
  return choose(above(scaled, a["threshold"]), x, call("log1p", {exp(scaled)}) / a["beta"]);
}

// Dividing by what rounding left of x keeps the digits of a small x.
Term log1p(A a) {
  const Term x = widened(a);
  const Term sum = x + 1;
  const Term ratio = choose(call("eq", {x, kInfinity}), 1, x / (sum - 1));
  return choose(call("eq", {sum, 1}), x, log(sum) * ratio);
}

Term expm1(A a) {
  const Term x = widened(a);
  const Term half = call("tanh", {x * 0.5});
  return choose(above(abs(x), 1), exp(x) - 1, half * 2 / (1 - half));
}

Term scaled_sum(A a) {
  if (a["alpha"].equals(1) && a.node.op->parameters[1].type != BoxType::kScalar) return {};
  return call(a.node.name(), {a.x, loaded(a, a["other"]) * a["alpha"]});
}

Term added_quotient_or_product(A a) {
  const Term scaled = loaded(a, a["tensor1"]) * converted(a["value"], loaded(a, a.x).dtype());
  const Term other = loaded(a, a["tensor2"]);
  return a.x + (a.node.name() == "addcdiv" ? scaled / other : scaled * other);
}

// What is left of x after a whole multiple of `other`, which may be none of an infinite one.
Term rest(A a, const char* rounding) {
  const Term x = loaded(a, a.x);
  const Term times = call("div", {x, a["other"], rounding});
  const Term left = x - times * a["other"];
  return is_floating(left.dtype()) ? choose(call("eq", {times, 0}), x, left) : left;
}

Term hyperbolic(A a) {
  const Term x = loaded(a, a.x);
  if (a.node.name() == "cosh") return (exp(x) + exp(-x)) * 0.5;
  return (call("expm1", {x}) - call("expm1", {-x})) * 0.5;
}

Term hypot(A a) {
  const Term x = abs(loaded(a, a.x));
  const Term y = abs(loaded(a, a["other"]));
  const Term larger = call("maximum", {x, y});
  const Term ratio = choose(call("eq", {x, y}), 1, call("minimum", {x, y}) / larger);
  return larger * call("sqrt", {ratio * ratio + 1});
}

Term xlogy(A a) {
  const Term x = widened(a);
  const Term y = converted(a["other"], a.result().dtype);
  const Term is_number = call("eq", {y, y});
  return choose(call("logical_and", {call("eq", {x, 0}), is_number}), 0, x * log(y));
}

Term truncated_quotient(const Term& a, const Term& b) {
  if (is_inexact(a.dtype())) return call("trunc", {a / b});
  return floor_divided(abs(a), abs(b)) * call("sign", {a}) * call("sign", {b});
}

Term rounded_quotient(A a) {
  if (!a.node.has("rounding_mode")) return {};
  if (a.node.text("rounding_mode") == "floor") return floor_divided(a.x, a["other"]);
  return truncated_quotient(widened(a), converted(a["other"], a.result().dtype));
}

Term logical(A a) {
  if (a.result().dtype != DType::kBool) return {};
  const std::string op = "logical" + std::string(a.node.name().substr(sizeof("bitwise") - 1));
  if (op == "logical_not") return call(op, {a.x});
  return call(op, {widened(a), converted(a["other"], DType::kBool)});
}

Term nan_to_num(A a) {
  const DType dtype = a.x.dtype();
  if (!is_floating(dtype)) return a.x;
  const auto given = [&](const char* name, const Scalar& usual) {
    return a[name].is_none() ? Term(usual) : a[name];
  };
  Term x = choose(call("eq", {a.x, kInfinity}), given("posinf", highest_value(dtype)), a.x);
  x = choose(call("eq", {a.x, -kInfinity}), given("neginf", lowest_value(dtype)), x);
  return choose(call("isnan", {a.x}), given("nan", 0.0), x);
}

// 1 / x tells the two zeros apart.
Term signbit(const Term& x) {
  return call("logical_or", {call("lt", {x, 0}), call("lt", {1 / x, 0})});
}

Term with_sign_of(const Term& magnitude, const Term& other) {
  return choose(signbit(other), -magnitude, magnitude);
}

Term atan2(A a) {
  const Term y = widened(a);
  const Term x = converted(a["other"], y.dtype());
  const Term angle = choose(call("eq", {y, 0}), 0, call("atan", {abs(y / x)}));
  return with_sign_of(choose(signbit(x), std::numbers::pi - angle, angle), y);
}

Term glu(A a) {
  const Term half = floor_divided(a.x.size(a.dim()), 2);
  const Term gate = call("sigmoid", {call("slice", {a.x, a.dim(), half})});
  return call("slice", {a.x, a.dim(), {}, half}) * gate;
}

Term prelu(A a) {
  const Term slope = a["weight"];
  return leaky(a.x,
               a.x.rank() < 2 ? call("reshape", {slope, Shape()}) : along(slope, 1, a.x.rank()));
}

Term either(A a, const char* strict) {
  return call("logical_or", {call(strict, {a.x, a["other"]}), call("eq", {a.x, a["other"]})});
}

constexpr auto kRewrites = std::to_array<Rewrite>({
    {"clamp clamp_min clamp_max", [](A a) { return clamped(a, a["min"], a["max"]); }},
    {"relu", [](A a) { return clamped(a, 0, {}); }},
    {"relu6", [](A a) { return call("clamp", {a.x, 0, 6}); }},
    {"hardtanh", [](A a) { return call("clamp", {a.x, a["min_val"], a["max_val"]}); }},
    {"threshold", [](A a) { return choose(call("le", {a.x, a["threshold"]}), a["value"], a.x); }},
    {"leaky_relu", [](A a) { return leaky(a.x, a["negative_slope"]); }},
    {"prelu", prelu},
    {"elu", [](A a) { return elu(a.x, a.x, a["alpha"]); }},
    {"celu", [](A a) { return elu(a.x, a.x / a["alpha"], a["alpha"]); }},
    {"selu", [](A a) { return elu(a.x, a.x, 1.6732632423543772) * 1.0507009873554805; }},
    {"gelu", gelu},
    {"glu", glu},
    {"sigmoid", [](A a) { return 1 / (exp(-widened(a)) + 1); }},
    {"silu", [](A a) { return a.x * call("sigmoid", {a.x}); }},
    {"mish", [](A a) { return a.x * call("tanh", {call("softplus", {a.x})}); }},
    {"softplus", softplus},
    {"logsigmoid", [](A a) { return -call("softplus", {-a.x}); }},
    {"softsign", [](A a) { const Term x = widened(a); return x / (abs(x) + 1); }},
    {"hardsigmoid", [](A a) { return call("relu6", {a.x + 3}) / 6; }},
    {"hardswish", [](A a) { return a.x * call("hardsigmoid", {a.x}); }},
    {"hardshrink", [](A a) { return choose(call("le", {abs(a.x), a["lambd"]}), 0, a.x); }},
    {"softshrink", [](A a) { return a.x - call("clamp", {a.x, -a["lambd"], a["lambd"]}); }},
    {"tanhshrink", [](A a) { return a.x - call("tanh", {a.x}); }},

    {"add sub", scaled_sum},
    {"div", rounded_quotient},
    {"floor_divide",
     [](A a) { return is_inexact(a.result().dtype) ? call("floor", {a.x / a["other"]}) : Term(); }},
    {"remainder", [](A a) { return rest(a, "floor"); }},
    {"fmod", [](A a) { return rest(a, "trunc"); }},
    {"neg", [](A a) { return call("mul", {a.x, -1}); }},
    {"square", [](A a) { return widened(a) * widened(a); }},
    {"addcmul addcdiv", added_quotient_or_product},
    {"lerp", [](A a) { const Term x = loaded(a, a.x); return x + (a["end"] - x) * a["weight"]; }},
    {"masked_fill", [](A a) { return choose(a["mask"], converted(a["value"], a.x.dtype()), a.x); }},

    {"ne", [](A a) { return call("logical_not", {call("eq", {a.x, a["other"]})}); }},
    {"le", [](A a) { return either(a, "lt"); }},
    {"ge", [](A a) { return either(a, "gt"); }},
    {"isnan", [](A a) { return call("ne", {a.x, a.x}); }},
    {"isinf", [](A a) { return call("eq", {abs(a.x), kInfinity}); }},
    {"isposinf", [](A a) { return call("eq", {a.x, kInfinity}); }},
    {"isneginf", [](A a) { return call("eq", {a.x, -kInfinity}); }},
    {"isfinite", [](A a) { return call("lt", {abs(a.x), kInfinity}); }},
    {"logical_xor",
     [](A a) { return call("ne", {widened(a), converted(a["other"], DType::kBool)}); }},
    {"bitwise_not bitwise_and bitwise_or bitwise_xor", logical},
    {"nan_to_num", nan_to_num},

    {"sign",
     [](A a) {
       return converted(above(a.x, 0), a.x.dtype()) - converted(call("lt", {a.x, 0}), a.x.dtype());
     }},
    {"ceil", [](A a) { return -call("floor", {-a.x}); }},
    {"trunc", [](A a) { return call("floor", {abs(a.x)}) * call("sign", {a.x}); }},
    {"frac", [](A a) { return a.x - call("trunc", {a.x}); }},
    {"rsqrt", [](A a) { return 1 / call("sqrt", {a.x}); }},
    {"reciprocal", [](A a) { return 1 / a.x; }},
    {"expm1", expm1},
    {"exp2", [](A a) { return exp(a.x * std::numbers::ln2); }},
    {"log1p", log1p},
    {"log2", [](A a) { return log(a.x) / std::numbers::ln2; }},
    {"log10", [](A a) { return log(a.x) / std::numbers::ln10; }},
    {"tan", [](A a) { return call("sin", {a.x}) / call("cos", {a.x}); }},
    {"sinh cosh", hyperbolic},
    {"erfc", [](A a) { return 1 - call("erf", {a.x}); }},
    {"ndtr", [](A a) { return (1 + call("erf", {widened(a) / std::numbers::sqrt2})) / 2; }},
    {"deg2rad", [](A a) { return a.x * (std::numbers::pi / 180); }},
    {"rad2deg", [](A a) { return a.x * (180 / std::numbers::pi); }},
    {"logit",
     [](A a) {
       const Term p = a.node.has("eps") ? clamped(a, a["eps"], 1 - a["eps"]) : widened(a);
       return log(p / (1 - p));
     }},
    {"xlogy", xlogy},
    {"sinc",
     [](A a) {
       const Term angle = loaded(a, a.x) * std::numbers::pi;
       return choose(call("eq", {angle, 0}), 1, call("sin", {angle}) / angle);
     }},
    {"atan2", atan2},
    {"signbit", [](A a) { return signbit(a.x); }},
    {"copysign",
     [](A a) { return with_sign_of(abs(widened(a)), converted(a["other"], a.result().dtype)); }},
    {"hypot", hypot},
    {"logaddexp2",
     [](A a) {
       constexpr double kLn2 = std::numbers::ln2;
       return call("logaddexp", {a.x * kLn2, a["other"] * kLn2}) / kLn2;
     }},
    {"logaddexp",
     [](A a) {
       const Term gap = choose(call("eq", {a.x, a["other"]}), 0, abs(a.x - a["other"]));
       return call("maximum", {a.x, a["other"]}) + call("log1p", {exp(-gap)});
     }},
});

}  // namespace

List<Rewrite> elementwise_rewrites() { return kRewrites; }

}  // namespace trivet::model
