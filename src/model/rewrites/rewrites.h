#pragma once

// Ops in terms of simpler ones, for writers that lack them. An op needs a rewrite if its body
// calls kernels, or does arithmetic on sizes that composite.h cannot follow.

#include "model/terms.h"

namespace trivet::model {

// Emits the nodes and returns the results; nothing if there is no rewrite for this call.
Terms rewrite(const Node& node);

// The rest serves the files of this folder.

class Arguments {
 public:
  explicit Arguments(const Node& node) : node(node), x(node.arguments.front()) {}

  // None for a parameter that this overload lacks.
  Term operator[](std::string_view parameter) const;
  // The argument as a dim of `x`, not negative.
  int64_t dim(std::string_view parameter = "dim") const;
  ValueType result() const;

  const Node& node;
  const Term x;  // the first argument
};

struct Rewrite {
  std::string_view ops;  // with spaces between
  // Gives a list for several results, and None to decline. Results are converted to their dtypes.
  Term (*emit)(const Arguments&);
};

List<Rewrite> elementwise_rewrites();
List<Rewrite> layer_rewrites();
List<Rewrite> recurrent_rewrites();
List<Rewrite> reduction_rewrites();
List<Rewrite> selection_rewrites();
List<Rewrite> shape_rewrites();

inline Term reshaped(const Term& x, const Terms& sizes) { return call("reshape", {x, sizes}); }
inline Term positions(const Term& count) { return call("arange", {0, count, 1, DType::kInt64}); }
// A vector as a tensor of this rank that lies along `dim`.
Term along(const Term& vector, int64_t dim, int64_t rank);
// The items with those in [first, end) replaced.
Terms replaced(const Terms& items, int64_t first, int64_t end, const Terms& others);

}  // namespace trivet::model
