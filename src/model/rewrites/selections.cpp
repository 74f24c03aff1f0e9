// Ops that pick or place elements by their positions.

#include <algorithm>

#include "model/rewrites/rewrites.h"

namespace trivet::model {
namespace {

using A = const Arguments&;

// index_select for an index of any rank.
Term taken(const Term& x, int64_t dim, const Term& index) {
  if (index.rank() == 1) return call("index_select", {x, dim, index});
  const Term flat = call("index_select", {x, dim, reshaped(index, {-1})});
  return reshaped(flat, replaced(x.sizes(), dim, dim + 1, index.sizes()));
}

Term wrapped(const Term& index, const Term& size) {
  return converted(call("where", {call("lt", {index, 0}), index + size, index}), DType::kInt64);
}

Terms broadcast(const Term& a, const Term& b) {
  return call("broadcast_tensors", {Terms{a, b}}).items();
}

// Indexing by several tensors, as indexing one dim by one.
struct FlatIndexing {
  FlatIndexing(const Term& x, const Terms& indices) {
    Shape indexed;
    int64_t dim = 0;
    for (const Term& given : indices) {
      if (given.is_none()) {
        ++dim;
        continue;
      }
      const bool is_mask = given.dtype() == DType::kBool || given.dtype() == DType::kUInt8;
      Term size = 1;
      for (int64_t i = 0; i < (is_mask ? given.rank() : 1); ++i) {
        size = size * x.size(dim);
        indexed.push_back(dim++);
      }
      const Term own = is_mask ? reshaped(call("argwhere", {reshaped(given, {-1})}), {-1})
                               : wrapped(given, size);
      index = index.is_none() ? own : index * size + own;
    }
    const bool are_adjacent = indexed.back() - indexed.front() + 1 == std::ssize(indexed);
    place = are_adjacent ? indexed.front() : 0;
    for (dim = 0; dim < x.rank(); ++dim) {
      if (std::ranges::count(indexed, dim) == 0) others.push_back(dim);
    }
    order = join({IntList(others).first(place), indexed, IntList(others).drop_first(place)});
    permuted = are_adjacent ? x : call("permute", {x, order});
    const Terms sizes = permuted.sizes();
    const int64_t end = place + std::ssize(indexed);
    const Term merged = product_of(List<Term>(sizes).first(end).drop_first(place));
    source = indexed.size() == 1 ? x : reshaped(permuted, replaced(sizes, place, end, {merged}));
  }

  Shape others;
  Shape order;
  Term permuted;
  Term source;  // with the indexed dims merged into the dim `place`
  int64_t place = 0;
  Term index;
};

Term index(A a) {
  const FlatIndexing flat(a.x, a["indices"].items());
  return taken(flat.source, flat.place, flat.index);
}

Term flat_positions(const Term& x) { return reshaped(positions(product_of(x.sizes())), x.sizes()); }

// Writes to the elements whose positions in the flat input are `where`.
Term put(const Term& x, const Term& where, const Term& values, bool accumulate) {
  const Term spread = call("expand_as", {converted(values, x.dtype()), where});
  const Term flat = call("index_put", {reshaped(x, {-1}), Terms{reshaped(where, {-1})},
                                       reshaped(spread, {-1}), accumulate});
  return reshaped(flat, x.sizes());
}

// Its simplest form has a vector for each of the input, the index and the values.
Term index_put(A a) {
  const Terms indices = a["indices"].items();
  const Term values = a["values"];
  const Term& last = indices.back();
  const bool is_masked = !last.is_none() && last.dtype() == DType::kBool &&
                         std::ranges::count_if(indices, &Term::is_none) + 1 == std::ssize(indices);
  if (is_masked && values.rank() == 0 && !a["accumulate"].flag()) {
    Terms sizes = last.sizes();
    sizes.resize(a.x.rank() + 1 - indices.size(), 1);
    return call("masked_fill", {a.x, reshaped(last, sizes), values});
  }
  if (a.x.rank() == 1 && last.rank() == 1 && last.dtype() == DType::kInt64 && values.rank() == 1) {
    return {};
  }
  return put(a.x, call("index", {flat_positions(a.x), indices}), values, a["accumulate"].flag());
}

Term scatter(A a) {
  if (a.node.has("reduce")) return {};
  const Term index = a["index"];
  if (index.size(0).equals(0)) return a.x;
  Term values = a.node.takes("src") ? a["src"] : a["value"];
  for (int64_t dim = 0; dim < values.rank(); ++dim) {
    values = call("slice", {values, dim, {}, index.size(dim)});
  }
  const Term where = call("gather", {flat_positions(a.x), a["dim"], index});
  return put(a.x, where, values, a.node.name() == "scatter_add");
}

Term write_slices(A a) {
  const bool adds = a.node.name() == "index_add";
  const Term values = a.node.takes("value") ? a["value"] : a["source"];
  const Term index = wrapped(a["index"], a.x.size(a.dim()));
  const Term where = call("index_select", {flat_positions(a.x), a["dim"], index});
  return put(a.x, where, adds ? values * a["alpha"] : values, adds);
}

Term flip(A a) {
  Term x = a.x;
  for (const int64_t dim : wrap_dims(a.node.integers("dims"), x.rank())) {
    x = taken(x, dim, x.size(dim) - 1 - positions(x.size(dim)));
  }
  return x;
}

Term triangle(A a) {
  const Term rows = along(positions(a.x.size(-2)), 0, 2) + a["diagonal"];
  const Term kept = call(a.node.name() == "tril" ? "le" : "ge", {positions(a.x.size(-1)), rows});
  return call("where", {kept, a.x, converted(0, a.x.dtype())});
}

Term diagonal(A a) {
  const int64_t offset = a.node.integer("offset");
  Term x = call("movedim", {a.x, Shape{a.dim("dim1"), a.dim("dim2")}, Shape{-2, -1}});
  x = call("slice", {x, offset < 0 ? -2 : -1, std::abs(offset)});
  x = call("slice", {x, -2, {}, x.size(-1)});
  const Term steps = positions(x.size(-2)) * (x.size(-1) + 1);
  return taken(call("flatten", {x, -2}), x.rank() - 2, steps);
}

// The windows of an image as the columns of a matrix.
Term patches(A a) {
  const Terms margins = a["padding"].items();
  Term x =
      call("pad", {a.x, Terms{margins.back(), margins.back(), margins.front(), margins.front()}});
  for (const int64_t dim : {-2, -1}) {
    const auto setting = [&](const char* name) {
      const Terms items = a[name].items();
      return dim == -2 ? items.front() : items.back();
    };
    const Term span = (setting("kernel_size") - 1) * setting("dilation") + 1;
    const Term count = floor_divided(x.size(dim) - span, setting("stride")) + 1;
    const Term taps = along(positions(setting("kernel_size")), 0, 2) * setting("dilation");
    x = taken(x, x.rank() + dim, taps + positions(count) * setting("stride"));
  }
  return call("flatten", {call("flatten", {call("transpose", {x, -3, -2}), -2}), -4, -2});
}

Term windows(A a) {
  if (!a.node.takes("dimension")) return patches(a);
  const int64_t dim = a.dim("dimension");
  const Term count = floor_divided(a.x.size(dim) - a["size"], a["step"]) + 1;
  const Term index = along(positions(count), 0, 2) * a["step"] + positions(a["size"]);
  return call("movedim", {taken(a.x, dim, index), dim + 1, -1});
}

Term one_hot(A a) {
  if (a["num_classes"].equals(-1)) return {};
  return call("eq", {call("unsqueeze", {a.x, -1}), positions(a["num_classes"])});
}

Term take_along_dim(A a) {
  if (!a.node.has("dim")) return call("take", {a.x, reshaped(a["indices"], {-1})});
  const int64_t dim = a.dim();
  const Term index = wrapped(a["indices"], a.x.size(dim));
  const auto first = [&](const Term& x) { return call("slice", {x, dim, 0, 1}); };
  const Terms shared = broadcast(first(a.x), first(index)).front().sizes();
  const auto spread = [&](const Term& x) {
    return call("expand", {x, replaced(shared, dim, dim + 1, {x.size(dim)})});
  };
  return call("gather", {spread(a.x), dim, spread(index)});
}

Term masked_select(A a) {
  const Terms both = broadcast(a.x, a["mask"]);
  return call("index", {both[0], Terms{both[1]}});
}

Term masked_scatter(A a) {
  const Terms both = broadcast(a.x, a["mask"]);
  const Term counts = call("cumsum", {converted(reshaped(both[1], {-1}), DType::kInt64), 0});
  // One more element in front is there for the positions before the first chosen one.
  const Term source = call("pad", {reshaped(a["source"], {-1}), Shape{1, 0}});
  return call("where", {both[1], reshaped(taken(source, 0, counts), both[0].sizes()), both[0]});
}

Term near_cubic(const Term& distance) { return (distance * 1.25 - 2.25) * distance * distance + 1; }
Term far_cubic(const Term& distance) {
  return (((distance - 5) * distance + 8) * distance - 4) * -0.75;
}

// Output element o stands at scale * (o + shift) - shift in the input.
Term resampled(const Term& x, int64_t dim, const Term& count, const Term& scale, double shift,
               const std::string& mode) {
  const bool blends = !mode.starts_with("nearest");
  const DType dtype = blends ? x.dtype() : DType::kFloat32;
  const auto sample = [&](const Term& position) {
    return taken(x, dim, call("clamp", {converted(position, DType::kInt64), 0, x.size(dim) - 1}));
  };
  Term position = (converted(positions(count), dtype) + shift) * converted(scale, dtype);
  if (!blends) return sample(position);
  position = mode == "bicubic" ? position - shift : call("clamp_min", {position - shift, 0});
  const Term base = call("floor", {position});
  const Term past = along(position - base, dim, x.rank());
  if (mode != "bicubic") return sample(base) * (1 - past) + sample(base + 1) * past;
  return sample(base - 1) * far_cubic(past + 1) + sample(base) * near_cubic(past) +
         sample(base + 1) * near_cubic(1 - past) + sample(base + 2) * far_cubic(2 - past);
}

Term real(const Term& size) {
  return size.is_fixed() ? size.real() : converted(size, DType::kFloat64);
}

Term whole(const Term& number) {
  return number.is_fixed() ? static_cast<int64_t>(number.real()) : converted(number, DType::kInt64);
}

Term interpolate(A a) {
  const std::string& mode = a.node.text("mode");
  const bool blends = !mode.starts_with("nearest");
  if (a["antialias"].flag() || (blends && !is_floating(a.x.dtype()))) return {};
  const auto is_set = [&](const char* flag) { return a.node.has(flag) && a.node.flag(flag); };
  const Terms factors = a["scale_factor"].items();
  Terms sizes = a["size"].items();
  for (size_t i = 0; i < factors.size(); ++i)
    sizes.push_back(whole(real(a.x.size(i + 2)) * factors[i]));
  if (mode == "area") return call(fmt::format("adaptive_avg_pool{}d", sizes.size()), {a.x, sizes});

  const bool aligns = is_set("align_corners");
  const double shift = aligns || mode == "nearest" ? 0 : 0.5;
  Term x = blends ? converted(a.x, compute_dtype(a.x.dtype())) : a.x;
  for (size_t i = 0; i < sizes.size(); ++i) {
    const Term from = real(x.size(i + 2));
    const Term to = real(sizes[i]);
    Term scale = factors.empty() || is_set("recompute_scale_factor") ? from / to : 1 / factors[i];
    if (aligns) scale = (from - 1) / call("clamp_min", {converted(to - 1, DType::kFloat64), 1});
    const bool keeps_size = to.is_fixed() && from.equals(to.real());
    if (keeps_size && (scale.equals(1) || mode.ends_with("linear"))) continue;
    x = resampled(x, i + 2, sizes[i], scale, shift, mode);
  }
  return x;
}

constexpr auto kRewrites = std::to_array<Rewrite>({
    {"index", index},
    {"index_put", index_put},
    {"scatter scatter_add", scatter},
    {"index_add index_copy index_fill", write_slices},
    {"embedding", [](A a) { return a.node.has("max_norm") ? Term() : taken(a["weight"], 0, a.x); }},
    {"take", [](A a) { return call("index", {reshaped(a.x, {-1}), Terms{a["index"]}}); }},
    {"take_along_dim", take_along_dim},
    {"masked_select", masked_select},
    {"masked_scatter", masked_scatter},
    {"interpolate", interpolate},
    {"one_hot", one_hot},
    {"flip", flip},
    {"tril triu", triangle},
    {"diagonal", diagonal},
    {"unfold", windows},
});

}  // namespace

List<Rewrite> selection_rewrites() { return kRewrites; }

}  // namespace trivet::model
