#pragma once

// `UntypedStorage`, and memory that is lent to Python or borrowed from it.

#include "python/interpreter.h"
#include "tensor/operand.h"

namespace trivet::python {

// An object with the buffer protocol that keeps a CPU storage exposed for as long as it lives.
nb::object expose(const Ref<Storage>& storage);

// Elements in someone else's memory, of which `first` is the first.
Operand borrow_elements(void* first, DType dtype, IntList sizes, IntList strides,
                        Ref<RefCounted> owner);

}  // namespace trivet::python
