#pragma once

// The memory of some calls on the host, and ways to compute with it that bypass the checks.

#include <unordered_map>

#include "kernel/checker/checker.h"
#include "kernel/formula.h"

namespace trivet::checker {

// Copies are cheap and independent, since memory that two of them share is never written.
class Snapshot {
 public:
  // What the parts are about to read. It may borrow CPU memory that none of them writes.
  Snapshot(List<Part> parts, bool may_borrow);
  // What a call has written.
  explicit Snapshot(List<Operand> results);

  // The same elements here.
  Operand view(Operand operand) const;
  // The call on this memory. Running it changes no earlier view, not even of its own inputs.
  Call bind(Call call);
  // Takes a storage's contents from a copy of all of it.
  void overlay(const Storage& storage, Storage& whole);

 private:
  struct Mirror {
    int64_t start = INT64_MAX;  // in bytes
    int64_t end = 0;
    bool is_read = false;
    bool is_written = false;
    Ref<Storage> memory;  // null until something is there
  };

  Mirror& include(const Operand& operand);
  void fetch(bool may_borrow);

  std::unordered_map<const Storage*, Mirror> mirrors_;
};

// A scatter also reads its destination.
std::vector<Operand> reads_of(Call call);
std::vector<Operand> writes_of(Call call);

// The operands of these are on the host, and nothing is recorded or checked.
void run_on_cpu(Call call);
void copy_on_cpu(const Operand& source, const Operand& destination);
Operand mapped(const Program& program, MapInputs inputs, IntList sizes, DType dtype);
// The index of the first largest element.
Shape position_of_largest(const Operand& contiguous);
// Of an operand or a counter that broadcasts to `sizes`.
Operand element_at(const Operand& operand, IntList sizes, IntList position);
double value_at(const Operand& operand, IntList position);

}  // namespace trivet::checker
