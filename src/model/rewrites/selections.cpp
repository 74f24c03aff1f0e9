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
      const Term own = is_mask
                           ? reshaped(call("argwhere", {reshaped(given, {-1})}), {-1})
                           : converted(call("where", {call("lt", {given, 0}), given + size, given}),
                                       DType::kInt64);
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
  const Term where = call("index_select", {flat_positions(a.x), a["dim"], a["index"]});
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

Term windows(A a) {
  if (!a.node.takes("dimension")) return {};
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
  return call("gather", {a.x, a["dim"], a["indices"]});
}

constexpr auto kRewrites = std::to_array<Rewrite>({
    {"index", index},
    {"index_put", index_put},
    {"scatter scatter_add", scatter},
    {"index_add index_copy index_fill", write_slices},
    {"embedding", [](A a) { return a.node.has("max_norm") ? Term() : taken(a["weight"], 0, a.x); }},
    {"take", [](A a) { return call("index", {reshaped(a.x, {-1}), Terms{a["index"]}}); }},
    {"take_along_dim", take_along_dim},
    {"masked_select",
     [](A a) { return call("index", {a.x, Terms{call("expand_as", {a["mask"], a.x})}}); }},
    {"one_hot", one_hot},
    {"flip", flip},
    {"tril triu", triangle},
    {"diagonal", diagonal},
    {"unfold", windows},
});

}  // namespace

List<Rewrite> selection_rewrites() { return kRewrites; }

}  // namespace trivet::model
