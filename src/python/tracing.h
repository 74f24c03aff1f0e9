#pragma once

// What the tracer cannot see in the ops: sizes that pass through Python, and data that leaves or
// enters tensors there. While a trace runs, a size is a `TracedNumber`, which acts as an int and
// names the model's value that computes it.

#include <string_view>

#include "python/interpreter.h"
#include "tensor/modes.h"
#include "tensor/tensor.h"

namespace trivet::python {

bool has_tracer();
inline bool is_tracing() { return thread_modes.intercepts_ops && has_tracer(); }

// These two work after the trace as well, since a program may keep a size.
bool is_traced_number(nb::handle object);
nb::object plain_number(nb::handle traced);

// The rest may be called only while tracing.

nb::object traced_size(const Tensor& tensor, int64_t dim);
nb::object traced_shape(const Tensor& tensor);
// For a tensor made from Python's data, among which may be sizes and other tensors.
void trace_data(nb::handle data, const Tensor& result);
// For elements or a size that leave the trace.
void trace_reading(const Tensor& tensor, const char* reader);
void trace_length(const Tensor& tensor);

// Tells the tracer which numbers among the arguments of the coming ops the model computes.
class ComingCalls {
 public:
  struct Argument {
    std::string_view name;
    nb::object value;
  };

  ComingCalls() = default;
  ComingCalls(const ComingCalls&) = delete;
  ComingCalls& operator=(const ComingCalls&) = delete;
  ~ComingCalls() {
    if (has_added_) forget();
  }

  void add(std::string_view op, List<Argument> arguments);

 private:
  static void forget();

  bool has_added_ = false;
};

}  // namespace trivet::python
