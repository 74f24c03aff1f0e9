#include "model/rewrites/rewrites.h"

#include <algorithm>

namespace trivet::model {
namespace {

const Rewrite* find_rewrite(std::string_view op) {
  static const auto* const kByOp = [] {
    auto* rewrites = new std::map<std::string_view, const Rewrite*>;
    for (const auto table : {elementwise_rewrites, layer_rewrites, recurrent_rewrites,
                             reduction_rewrites, selection_rewrites, shape_rewrites}) {
      for (const Rewrite& row : table()) {
        for (size_t start = 0; start < row.ops.size();) {
          const size_t end = std::min(row.ops.find(' ', start), row.ops.size());
          (*rewrites)[row.ops.substr(start, end - start)] = &row;
          start = end + 1;
        }
      }
    }
    return rewrites;
  }();
  const auto found = kByOp->find(op);
  return found != kByOp->end() ? found->second : nullptr;
}

}  // namespace

Terms rewrite(const Node& node) {
  const Rewrite* row = find_rewrite(node.name());
  const Term result = row != nullptr ? row->emit(Arguments(node)) : Term();
  if (result.is_none()) return {};
  return node.op->result == BoxType::kTensor ? Terms{result} : result.items();
}

Term Arguments::operator[](std::string_view parameter) const {
  return node.takes(parameter) ? Term(node[parameter]) : Term();
}

int64_t Arguments::dim(std::string_view parameter) const {
  return wrap_dim(node.integer(parameter), x.rank());
}

ValueType Arguments::result() const { return Emitter::current().model().type(node.result()); }

Term along(const Term& vector, int64_t dim, int64_t rank) {
  Shape sizes(rank - dim, 1);
  sizes[0] = -1;
  return dim + 1 == rank ? vector : call("reshape", {vector, sizes});
}

Terms replaced(const Terms& items, int64_t first, int64_t end, const Terms& others) {
  Terms result(items.begin(), items.begin() + first);
  result.insert(result.end(), others.begin(), others.end());
  result.insert(result.end(), items.begin() + end, items.end());
  return result;
}

}  // namespace trivet::model
