#pragma once

// The argument parser: matches a Python call to one op's parameters.

#include <string>
#include <vector>

#include "ops/support/registry.h"
#include "python/arguments.h"
#include "python/numbers.h"
#include "python/tracing.h"

namespace trivet::python {

// A call that fits a signature.
struct BoundCall {
  SmallVector<Boxed, 12> boxes;
  PyObject* out = nullptr;
};

// Why a call does not fit. It is put into words only if no overload fits.
struct Mismatch {
  enum Kind : uint8_t { kTooMany, kUnknownKeyword, kRepeated, kMissing, kWrongType };

  Kind kind;
  PyObject* name = nullptr;
  PyObject* value = nullptr;
  const Parameter* parameter = nullptr;
};

class Signature {
 public:
  Signature(const Op& op, OpPlace place);

  const Op& op() const { return *op_; }
  std::optional<Mismatch> bind(const Arguments& arguments, Numbers numbers, BoundCall& call) const;
  // Of a call that fits: the arguments that it gives for numbers and for lists of them.
  std::vector<ComingCalls::Argument> numbers_in(const Arguments& arguments) const;
  std::string describe(const Mismatch& mismatch, const Arguments& arguments) const;

 private:
  struct Slot {
    const Parameter* parameter;
    size_t box;
    PyObject* name;
    PyObject* numpy_name;  // or null
  };
  using Given = SmallVector<PyObject*, 16>;

  std::optional<Mismatch> bind_keywords(const Arguments& arguments, Given& given,
                                        BoundCall& call) const;
  std::optional<Mismatch> bind_extra_keyword(PyObject* name, PyObject* value,
                                             BoundCall& call) const;
  bool spreads_last(const Arguments& arguments) const;

  const Op* op_;
  std::vector<Slot> slots_;  // in Python's order, which starts with `self` for a method
  size_t positional_count_ = 0;
  bool last_may_spread_ = false;
  bool takes_out_ = false;
  std::optional<size_t> options_box_;
};

}  // namespace trivet::python
