#pragma once

// Python's and NumPy's numbers and strings. Each `to_...` is empty for an object of another type.

#include <optional>
#include <string_view>

#include "base/scalar.h"
#include "base/shape.h"
#include "python/interpreter.h"

namespace trivet::python {

// Whether a tensor of one element may stand for its number.
enum class Numbers : uint8_t { kOnly, kOrTensors };

std::optional<bool> to_bool(nb::handle object);
// Anything with `__index__`, except a bool.
std::optional<int64_t> to_int(nb::handle object, Numbers numbers);
std::optional<double> to_double(nb::handle object, Numbers numbers);
std::optional<Scalar> to_scalar(nb::handle object, Numbers numbers);
// Valid while the object lives.
std::optional<std::string_view> to_text(nb::handle object);

nb::object to_python(const Scalar& scalar);
// `type` is tuple or a subclass of it.
nb::object to_tuple(IntList items, PyTypeObject* type = &PyTuple_Type);

inline bool is_list_or_tuple(nb::handle object) {
  return PyList_Check(object.ptr()) || PyTuple_Check(object.ptr());
}

// Visits the items of a list or a tuple until `visit` returns false, and says whether it never did.
// `visit` may run code that changes the list.
template <class Visit>
bool all_items(nb::handle items, const Visit& visit) {
  for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(items.ptr()); ++i) {
    if (!visit(nb::borrow(PySequence_Fast_GET_ITEM(items.ptr(), i)))) return false;
  }
  return true;
}

}  // namespace trivet::python
