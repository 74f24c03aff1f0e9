#include <cmath>

#include "model/rewrites/rewrites.h"

namespace trivet::model {
namespace {

using A = const Arguments&;

// No dims mean all.
Shape reduced_dims(A a) {
  const Shape dims = a.node.has("dim") ? a.node.integers("dim") : Shape();
  return dims.empty() ? all_dims(a.x.rank()) : wrap_dims(dims, a.x.rank());
}

Term reduced(const char* op, const Term& x, A a) {
  return call(op, {x, reduced_dims(a), a.node.has("keepdim") && a.node.flag("keepdim")});
}

Term reduced_count(A a) {
  Terms sizes;
  for (const int64_t dim : reduced_dims(a)) sizes.push_back(a.x.size(dim));
  return product_of(sizes);
}

// Halves accumulate in float32.
Term widened(A a) {
  const DType dtype = a.result().dtype;
  return converted(a.x, is_half(dtype) ? DType::kFloat32 : dtype);
}

void refuse_complex(A a) {
  if (is_complex(a.x.dtype())) throw NotFixed("it takes complex numbers");
}

// In a dtype that can be negated and compared.
Term ordered(const Term& x) { return info(x.dtype()).is_signed ? x : converted(x, DType::kInt64); }

// In the opposite order. The lowest integer has no negative, but it has a complement.
Term mirrored(const Term& x) { return is_floating(x.dtype()) ? -x : -1 - x; }

Term variance(A a) {
  refuse_complex(a);
  const Term x = widened(a);
  const Term deviation = x - call("mean", {x, reduced_dims(a), true});
  const Term correction = a.node.has("correction") ? a["correction"] : int{a["unbiased"].flag()};
  return reduced("sum", deviation * deviation, a) / (reduced_count(a) - correction);
}

Term deviation(A a) { return call("sqrt", {variance(a)}); }

Term vector_norm(A a) {
  refuse_complex(a);
  const double order = a.node.real("ord");
  const Term x = widened(a);
  if (order == 2) return call("sqrt", {reduced("sum", x * x, a)});
  if (order == 0) return reduced("sum", converted(call("ne", {x, 0}), x.dtype()), a);
  const Term magnitude = call("abs", {x});
  if (std::isinf(order)) return reduced(order > 0 ? "amax" : "amin", magnitude, a);
  if (order == 1) return reduced("sum", magnitude, a);
  return call("pow", {reduced("sum", call("pow", {magnitude, order}), a), 1 / order});
}

Term logsumexp(A a) {
  if (is_complex(a.x.dtype())) return {};
  const Term x = widened(a);
  const Term largest = call("amax", {x, reduced_dims(a), true});
  const Term shift = call("where", {call("isinf", {largest}), 0, largest});
  const Term total = reduced("sum", call("exp", {x - shift}), a);
  return call("log", {total}) + call("reshape_as", {shift, total});
}

Term count_nonzero(A a) {
  return reduced("sum", converted(converted(a.x, DType::kBool), DType::kInt64), a);
}

Term truth(A a) {
  if (a.node.has("dim") && a.node.integers("dim").empty()) return converted(a.x, DType::kBool);
  if (a.node.name() == "any") return call("gt", {count_nonzero(a), 0});
  return call("eq", {count_nonzero(a), reduced_count(a)});
}

Term extreme(A a) {
  const bool is_max = a.node.name() == "max";
  if (!a.node.takes("dim")) return {};
  const Term x = ordered(a.x);
  return Terms{call(is_max ? "amax" : "amin", {x, a["dim"], a["keepdim"]}),
               call(is_max ? "argmax" : "argmin", {x, a["dim"], a["keepdim"]})};
}

Term argmax(A a) {
  if (a.node.has("dim")) return {};
  const Term position = call("argmax", {reshaped(a.x, {-1}), 0});
  return call("reshape", {position, a.result().sizes});
}

Term softmax(A a) {
  const Term x = widened(a);
  const Term shifted = x - call("amax", {x, a["dim"], true});
  const Term weights = call("exp", {shifted});
  const Term total = call("sum", {weights, a["dim"], true});
  return a.node.name() == "softmax" ? weights / total : shifted - call("log", {total});
}

Term sort(A a) { return call("topk", {a.x, a.x.size(a.dim()), a["dim"], a["descending"]}); }

// The element at a place in the sorted order, and its index.
Term ranked(A a, const Term& place) {
  Terms results = call("sort", {a.x, a["dim"]}).items();
  for (Term& result : results) {
    result = a["keepdim"].flag() ? call("narrow", {result, a["dim"], place, 1})
                                 : call("select", {result, a["dim"], place});
  }
  return results;
}

Term median(A a) {
  if (!a.node.takes("dim")) return call("median", {reshaped(a.x, {-1}), 0}).items().front();
  if (a.x.rank() == 0) return {};
  const Terms middle = ranked(a, floor_divided(a.x.size(a.dim()) - 1, 2)).items();
  if (!is_floating(a.x.dtype())) return middle;
  // NaN sorts last, and is the median of any row that holds one.
  const Term nans = call("isnan", {a.x});
  const Term has_nan = call("any", {nans, a["dim"], a["keepdim"]});
  const Term first_nan = call("argmax", {ordered(nans), a["dim"], a["keepdim"]});
  return Terms{call("where", {has_nan, NAN, middle[0]}),
               call("where", {has_nan, first_nan, middle[1]})};
}

// Counts the boundaries that come first, which takes memory for every pair.
Term searchsorted(A a) {
  const bool is_right = a["right"].flag() || (a.node.has("side") && a.node.text("side") == "right");
  const Term sought = a["input"].is_fixed() ? a["input"] : call("unsqueeze", {a["input"], -1});
  const Term boundaries = a.x.rank() == 1 ? a.x : call("unsqueeze", {a.x, -2});
  const Term is_later = call(is_right ? "gt" : "ge", {boundaries, sought});
  return call("count_nonzero", {call("logical_not", {is_later}), Shape{-1}});
}

constexpr auto kRewrites = std::to_array<Rewrite>({
    {"sum",
     [](A a) { return a.x.dtype() == a.result().dtype ? Term() : reduced("sum", widened(a), a); }},
    {"mean", [](A a) { return reduced("sum", widened(a), a) / reduced_count(a); }},
    {"amin", [](A a) { return mirrored(reduced("amax", mirrored(ordered(a.x)), a)); }},
    {"argmax", argmax},
    {"argmin",
     [](A a) { return call("argmax", {mirrored(ordered(a.x)), a["dim"], a["keepdim"]}); }},
    {"max min", extreme},
    {"count_nonzero", count_nonzero},
    {"any all", truth},
    {"var", variance},
    {"std", deviation},
    {"var_mean", [](A a) -> Term { return Terms{variance(a), reduced("mean", a.x, a)}; }},
    {"std_mean", [](A a) -> Term { return Terms{deviation(a), reduced("mean", a.x, a)}; }},
    {"vector_norm", vector_norm},
    {"logsumexp", logsumexp},
    {"softmax log_softmax", softmax},
    {"sort", sort},
    {"kthvalue", [](A a) { return a.x.rank() == 0 ? Term() : ranked(a, a["k"] - 1); }},
    {"median", median},
    {"searchsorted", searchsorted},
    {"argsort", [](A a) { return sort(a).items()[1]; }},
});

}  // namespace

List<Rewrite> reduction_rewrites() { return kRewrites; }

}  // namespace trivet::model
