// Views, copies and factories.

#include <algorithm>

#include "model/rewrites/rewrites.h"

namespace trivet::model {
namespace {

using A = const Arguments&;

Term sliced(const Term& x, int64_t dim, const Term& start, const Term& end) {
  return call("slice", {x, dim, start, end});
}

Term flatten(A a) {
  if (a.x.rank() == 0) return reshaped(a.x, {1});
  const int64_t first = a.dim("start_dim");
  const int64_t end = a.dim("end_dim") + 1;
  const Terms sizes = a.x.sizes();
  const Term merged = product_of(List<Term>(sizes).first(end).drop_first(first));
  return reshaped(a.x, replaced(sizes, first, end, {merged}));
}

// A dynamic dim stays. Were it squeezed in some runs, the result would have no one rank.
Term squeeze(A a) {
  Shape dims = all_dims(a.x.rank());
  if (a.node.takes("dim")) {
    const bool is_list = a.node.op->parameters[1].type == BoxType::kIntList;
    dims = is_list ? wrap_dims(a.node.integers("dim"), a.x.rank()) : Shape{a.dim()};
  }
  Terms kept;
  for (int64_t dim = 0; dim < a.x.rank(); ++dim) {
    const Term size = a.x.size(dim);
    if (!size.equals(1) || std::ranges::count(dims, dim) == 0) kept.push_back(size);
  }
  return reshaped(a.x, kept);
}

Term unsqueeze(A a) {
  const int64_t dim = wrap_dim(a.node.integer("dim"), a.x.rank() + 1);
  return reshaped(a.x, replaced(a.x.sizes(), dim, dim, {1}));
}

Term transposed(const Term& x, int64_t a, int64_t b) {
  if (x.rank() < 2) return x;
  Shape order = all_dims(x.rank());
  std::swap(order[wrap_dim(a, x.rank())], order[wrap_dim(b, x.rank())]);
  return call("permute", {x, order});
}

Term from_start(const Term& index, const Term& size) {
  if (index.is_fixed()) return index.integer() < 0 ? size + index : index;
  return call("where", {call("lt", {index, 0}), index + size, index});
}

Term select(A a) {
  const Terms sizes = a.x.sizes();
  const int64_t dim = a.dim();
  const Term index = a["index"].is_fixed() ? a["index"] : from_start(a["index"], sizes[dim]);
  const Term end = index.equals(-1) ? Term() : index + 1;
  return reshaped(sliced(a.x, dim, index, end), replaced(sizes, dim, dim + 1, {}));
}

Term narrow(A a) {
  const Term start = from_start(a["start"], a.x.size(a.dim()));
  return sliced(a.x, a.dim(), start, start + a["length"]);
}

Term pieces(A a, const Terms& lengths) {
  Terms parts;
  Term start = 0;
  for (const Term& length : lengths) {
    const Term end = start + length;
    parts.push_back(sliced(a.x, a.dim(), start, end));
    start = end;
  }
  return parts;
}

Term split(A a) {
  const Term size(a.node.arguments[1]);
  const bool is_list = a.node.op->parameters[1].type == BoxType::kIntList;
  return pieces(a, is_list ? size.items() : Terms(a.node.results.size(), size));
}

Term chunk(A a) {
  const Term length = floor_divided(a.x.size(a.dim()) + a["chunks"] - 1, a["chunks"]);
  return pieces(a, Terms(a.node.results.size(), length));
}

Term tensor_split(A a) {
  if (!a.node.takes("sections")) return {};
  const Term size = a.x.size(a.dim());
  const int64_t count = a["sections"].integer();
  Terms lengths;
  for (int64_t i = 0; i < count; ++i)
    lengths.push_back(floor_divided(size + (count - 1 - i), count));
  return pieces(a, lengths);
}

Term unbind(A a) {
  Terms parts;
  for (size_t i = 0; i < a.node.results.size(); ++i) {
    parts.push_back(call("select", {a.x, a["dim"], i}));
  }
  return parts;
}

Term broadcast_tensors(A a) {
  Terms parts = a.x.items();
  const Shape known = a.result().sizes;
  Terms sizes(known.begin(), known.end());
  for (const Term& part : parts) {
    for (int64_t dim = -part.rank(); dim < 0; ++dim) {
      Term& size = sizes.end()[dim];
      if (known.end()[dim] != kDynamic || part.size(dim).equals(1)) continue;
      const Term own = part.size(dim);
      size = size.is_fixed() ? own : call("where", {call("eq", {size, 1}), own, size});
    }
  }
  for (Term& part : parts) part = call("expand", {part, sizes});
  return parts;
}

// Its simplest form joins pieces of one dtype.
Term cat(A a) {
  const DType dtype = a.result().dtype;
  Terms parts = a.x.items();
  if (std::ranges::count(parts, dtype, &Term::dtype) == std::ssize(parts)) return {};
  for (Term& part : parts) part = converted(part, dtype);
  return call("cat", {parts, a["dim"]});
}

Term stack(A a) {
  Terms parts;
  for (const Term& part : a.x.items()) parts.push_back(call("unsqueeze", {part, a["dim"]}));
  return call("cat", {parts, a["dim"]});
}

// Each dim is repeated as a whole or, `within`, element by element.
Term repeated(const Term& x, Terms counts, bool within) {
  Terms own = x.sizes();
  while (own.size() < counts.size()) own.insert(own.begin(), 1);
  while (counts.size() < own.size()) counts.insert(counts.begin(), 1);
  Terms spaced;
  Terms expanded;
  Terms sizes;
  for (size_t dim = 0; dim < own.size(); ++dim) {
    spaced.push_back(own[dim]);
    expanded.push_back(own[dim]);
    sizes.push_back(own[dim] * counts[dim]);
    if (counts[dim].equals(1)) continue;
    spaced.insert(spaced.end() - (within ? 0 : 1), 1);
    expanded.insert(expanded.end() - (within ? 0 : 1), counts[dim]);
  }
  return reshaped(call("expand", {reshaped(x, spaced), expanded}), sizes);
}

Term repeat_interleave(A a) {
  if (!a.node.takes("input") || a["repeats"].rank() > 0) return {};
  const Term x = a.node.has("dim") ? a.x : reshaped(a.x, {-1});
  Terms counts(x.rank(), 1);
  counts[a.node.has("dim") ? a.dim() : 0] = a["repeats"];
  return repeated(x, counts, /*within=*/true);
}

Term roll(A a) {
  const Terms shifts = a["shifts"].items();
  const Terms dims = a["dims"].items();
  if (dims.empty()) return reshaped(call("roll", {reshaped(a.x, {-1}), shifts, 0}), a.x.sizes());
  Term x = a.x;
  for (size_t i = 0; i < dims.size(); ++i) {
    const int64_t dim = dims[i].integer();
    const Term size = x.size(dim);
    const Term cut = size - (shifts[i] - floor_divided(shifts[i], size) * size);
    x = call("cat", {Terms{sliced(x, dim, cut, {}), sliced(x, dim, {}, cut)}, dim});
  }
  return x;
}

// For each position of a padded dim, the element that it repeats.
Term repeated_elements(const std::string& mode, const Term& size, const Term& before,
                       const Term& after) {
  const Term position = positions(size + before + after) - before;
  const Term last = size - 1;
  if (mode == "reflect") return last - call("abs", {last - call("abs", {position})});
  if (mode == "replicate") return call("clamp", {position, 0, last});
  const int64_t first = std::max<int64_t>(-before.integer(), 0);
  const Term count = size - first + std::min<int64_t>(after.integer(), 0);
  return call("remainder", {position - first, count}) + first;
}

Term pad_with_own_elements(A a) {
  const Terms amounts = a["pad"].items();
  Term x = a.x;
  for (int64_t i = 0; i < std::ssize(amounts); i += 2) {
    if (amounts[i].equals(0) && amounts[i + 1].equals(0)) continue;
    const int64_t dim = x.rank() - 1 - i / 2;
    const Term index =
        repeated_elements(a.node.text("mode"), x.size(dim), amounts[i], amounts[i + 1]);
    x = call("index_select", {x, dim, index});
  }
  return x;
}

Term pad(A a) {
  if (a.node.takes("mode") && a.node.text("mode") != "constant") return pad_with_own_elements(a);
  const Terms amounts = a["pad"].items();
  const Term value = a["value"].is_none() ? 0 : a["value"];
  Term x = a.x;
  for (int64_t i = 0; i < std::ssize(amounts); ++i) {
    const int64_t dim = x.rank() - 1 - i / 2;
    const Term& amount = amounts[i];
    const bool is_before = i % 2 == 0;
    if (amount.equals(0)) continue;
    if (amount.is_fixed() && amount.integer() < 0) {
      x = is_before ? sliced(x, dim, -amount, {}) : sliced(x, dim, {}, amount);
      continue;
    }
    const Term size = x.size(dim);
    const Term added = amount.is_fixed() ? amount : call("clamp_min", {amount, 0});
    const Term border =
        call("full", {replaced(x.sizes(), dim, dim + 1, {added}), value, x.dtype()});
    x = call("cat", {is_before ? Terms{border, x} : Terms{x, border}, dim});
    if (amount.is_fixed()) continue;
    x = is_before ? sliced(x, dim, added - amount, {}) : sliced(x, dim, {}, size + amount);
  }
  return x;
}

Term filled(A a, const Term& value) {
  const bool has_size = a.node.takes("size");
  return call("full", {has_size ? a["size"] : a.x.sizes(), value, a.result().dtype});
}

Term full(A a) {
  if (a["fill_value"].is_fixed()) return {};
  return call("expand", {converted(a["fill_value"], a.result().dtype), a.x});
}

Term linspace(A a) {
  const Term steps = converted(positions(a["steps"]), DType::kFloat64);
  const Term intervals = call("clamp_min", {converted(a["steps"] - 1, DType::kFloat64), 1});
  return steps / intervals * (a["end"] - a["start"]) + a["start"];
}

Term arange(A a) {
  if (!a.node.takes("start")) return call("arange", {0, a.x, 1, a.result().dtype});
  if (a.result().dtype == DType::kInt64) return {};
  const Term span = (a["end"] - a.x) / a["step"];
  const Term count =
      span.is_fixed() ? Term(a.result().sizes[0]) : converted(call("ceil", {span}), DType::kInt64);
  return converted(positions(count), a.result().dtype) * a["step"] + a.x;
}

constexpr auto kRewrites = std::to_array<Rewrite>({
    {"alias", [](A a) { return a.x; }},
    {"type_as bool byte char short int long half bfloat16 float double", [](A a) { return a.x; }},
    {"view", [](A a) { return a.node.takes("size") ? call("reshape", {a.x, a["size"]}) : Term(); }},
    {"reshape_as view_as", [](A a) { return reshaped(a.x, a["other"].sizes()); }},
    {"ravel", [](A a) { return reshaped(a.x, {-1}); }},
    {"flatten", flatten},
    {"unflatten",
     [](A a) {
       return reshaped(a.x, replaced(a.x.sizes(), a.dim(), a.dim() + 1, a["sizes"].items()));
     }},
    {"squeeze", squeeze},
    {"unsqueeze", unsqueeze},
    {"transpose",
     [](A a) { return transposed(a.x, a.node.integer("dim0"), a.node.integer("dim1")); }},
    {"t", [](A a) { return transposed(a.x, 0, 1); }},
    {"expand_as", [](A a) { return call("expand", {a.x, a["other"].sizes()}); }},
    {"broadcast_to", [](A a) { return call("expand", {a.x, a["size"]}); }},
    {"broadcast_tensors", broadcast_tensors},
    {"select", select},
    {"narrow", narrow},
    {"split split_with_sizes", split},
    {"chunk", chunk},
    {"tensor_split", tensor_split},
    {"unbind", unbind},
    {"cat", cat},
    {"stack", stack},
    {"repeat", [](A a) { return repeated(a.x, a["repeats"].items(), /*within=*/false); }},
    {"tile", [](A a) { return repeated(a.x, a["dims"].items(), /*within=*/false); }},
    {"repeat_interleave", repeat_interleave},
    {"roll", roll},
    {"pad constant_pad_nd", pad},

    {"zeros zeros_like new_zeros", [](A a) { return filled(a, 0); }},
    {"ones ones_like new_ones", [](A a) { return filled(a, 1); }},
    {"full_like new_full", [](A a) { return filled(a, a["fill_value"]); }},
    {"full", full},
    {"scalar_tensor", [](A a) { return a.x; }},
    {"arange", arange},
    {"linspace", linspace},
    {"eye",
     [](A a) {
       const Term columns = positions(a["m"].is_none() ? a.x : a["m"]);
       return call("eq", {along(positions(a.x), 0, 2), columns});
     }},
});

}  // namespace

List<Rewrite> shape_rewrites() { return kRewrites; }

}  // namespace trivet::model
