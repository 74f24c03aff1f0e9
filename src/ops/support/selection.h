#pragma once

// Every op that reads or writes through index tensors says which elements it means as a Selection.
// Reading and writing one are each other's gradients, so those ops need none of their own.

#include <optional>

#include "autograd/tape.h"
#include "kernel/call.h"

namespace trivet {

struct Selection {
  static constexpr int64_t kNoDim = -1;

  // One element for each of `index`, which has the tensor's rank: as in `gather`.
  static Selection elements(const Tensor& index, int64_t dim, IndexRule rule = {});
  // Whole slices of a tensor of `sizes`, with the dims of `index` in the place of `dim`.
  static Selection slices(IntList sizes, const Tensor& index, int64_t dim, IndexRule rule = {});

  // The strides with which a tensor's elements and an index are read over `sizes`.
  Shape strides_in(const Operand& tensor) const;
  Operand expanded(const Tensor& index) const;

  // Of the selected elements.
  Shape sizes;
  // For each of those dims, the tensor's dim that it moves along, or kNoDim.
  Shape follows;
  // One for each of `rule.dims`. They broadcast to `sizes` less its last `trailing_dims`.
  SmallVector<Tensor, 1> indices;
  int64_t trailing_dims = 0;
  IndexRule rule;
};

// A selection as a gradient may capture it.
class SavedSelection {
 public:
  template <class AnyTape>
  SavedSelection(AnyTape& tape, Selection selection) : selection_(std::move(selection)) {
    for (const Tensor& index : selection_.indices) indices_.push_back(tape.save(index));
    selection_.indices.clear();
  }

  Selection unpack(const Backward& pass) const;

 private:
  Selection selection_;
  SmallVector<Saved, 1> indices_;
};

// Throws unless the tensor is int32 or int64.
void check_index_dtype(const Tensor& index, const char* name, ErrorKind kind = ErrorKind::kRuntime);
// Throws unless `index` suits Selection::elements for this tensor.
void check_element_index(const Tensor& tensor, int64_t dim, const Tensor& index);
// An index of at most one dim, with one dim exactly if the tensor has any.
Tensor index_vector(const Tensor& tensor, const Tensor& index);

// The selected elements. `op` names the node, and the strides are contiguous unless given.
Tensor read_selection(const char* op, const Tensor& source, const Selection& selection,
                      IntList strides = {});

enum class Write : bool { kAssign, kAdd };
// The updates have the destination's dtype and broadcast to the selection. Returns `destination`.
Tensor write_selection(const char* op, const Tensor& destination, const Selection& selection,
                       const TensorOrScalar& updates, Write write);
// The gradient of a read: zeros of `sizes`, with `values` added to the selected elements.
Tensor spread(const Tensor& values, const Selection& selection, IntList sizes);

// The same with no tape.
void run_gather(const Operand& source, const Selection& selection, const Operand& output);
void run_scatter(const Operand& updates, const Selection& selection, std::optional<Reducer> reducer,
                 const Operand& destination);

}  // namespace trivet
