#pragma once

#include <cstdint>
#include <vector>

#include "base/origin.h"
#include "kernel/call_operands.h"

namespace trivet::graph {

// The calls between two flushes, in program order. Storages are numbered by first use, so two
// runs of the same code give equal keys although they work on different memory.
struct Segment {
  using Numbers = SmallVector<int, 6>;

  struct Recorded {
    Call call;
    const char* op;  // the op that the program called; may be null
    Origin origin;
    Numbers reads;
    Numbers writes;
  };

  // Moves from the call, to which `operands` points.
  void append(Call& call, const CallOperands& operands);
  // Ends the key with what is known only at the flush: which storages the program still holds.
  void seal();
  bool is_sealed() const { return !is_live.empty(); }
  // Lets go of a call's operands, or of a storage that no remaining call touches.
  void drop_call(int index);
  void drop_storage(int number);
  // Forgets everything, and marks what the remaining calls would have written as lost.
  void abandon();

  std::vector<Recorded> calls;
  std::vector<Ref<Storage>> storages;
  std::vector<bool> is_live;  // for each storage, after `seal`
  // All that a plan depends on. Scalars and attributes are not in it: a plan reads them from the
  // calls each time, so a learning-rate schedule makes no new plans.
  std::vector<int64_t> key;
};

inline int number_of(const Operand& operand) { return operand.storage->pending.number; }

}  // namespace trivet::graph
