#pragma once

#include <optional>
#include <vector>

#include "base/function_ref.h"
#include "graph/segment.h"

namespace trivet::graph {

// The programs of several recorded calls as one. It refers to their operands and scalars by
// position, so it serves every segment with the same key.
class FusedMap {
 public:
  // Nothing yet, over these sizes.
  explicit FusedMap(IntList sizes) : sizes_(sizes) {}

  // The same work over other sizes with as many elements, if every operand can be viewed so.
  std::optional<FusedMap> viewed_as(IntList sizes) const;
  // Adds a map, or the front of a reduction, over the same sizes. Returns false, and is then of no
  // further use, if running it element by element along with the rest could change a result.
  bool append(const Segment& segment, int call);
  // Stops storing the outputs whose storages nothing needs afterwards.
  void keep_outputs(FunctionRef<bool(int storage)> is_needed);

  // An operand of one of the calls, with strides for the fused sizes.
  struct Port {
    int call;
    int position;
    int storage;     // -1 for a scalar or a counter
    Operand layout;  // without the storage
  };
  struct Output : Port {
    uint16_t value;
  };

  const Shape& sizes() const { return sizes_; }
  const Program& program() const { return program_; }
  const std::vector<Port>& inputs() const { return inputs_; }
  const std::vector<Output>& outputs() const { return outputs_; }

  MapInputs bind_inputs(const Segment& segment) const;
  MapCall bind(const Segment& segment) const;

 private:
  uint16_t emit(const Instruction& instruction);
  uint16_t cast(uint16_t value, DType type);
  uint16_t as_if_stored(uint16_t value, DType dtype);
  std::optional<uint16_t> load(const MapInput& input, int call, int position, DType type);
  bool store(const Operand& destination, int call, int position, uint16_t value);
  Port port_for(const Operand& operand, int call, int position) const;

  Shape sizes_;
  Program program_;
  std::vector<Port> inputs_;
  std::vector<Output> outputs_;
};

// Whether two layouts in one storage are the same elements in the same order.
inline bool same_place(const Operand& a, const Operand& b) {
  return a.dtype == b.dtype && a.offset == b.offset && a.same_layout(b);
}

}  // namespace trivet::graph
