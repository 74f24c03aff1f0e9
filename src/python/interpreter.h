#pragma once

// The border between C++ and the interpreter: exceptions, callbacks, the GIL and the exit.

#include <nanobind/nanobind.h>

#include "base/error.h"
#include "base/list.h"
#include "base/ref.h"

namespace trivet::python {

namespace nb = nanobind;

// Inside a handler: sets the Python exception for the one that was caught.
void set_python_error() noexcept;

// The body of a slot that returns an object.
template <class Body>
PyObject* guarded(const Body& body) noexcept {
  try {
    return body().release().ptr();
  } catch (...) {
    set_python_error();
    return nullptr;
  }
}

// The body of a slot that returns a number, with -1 for failure.
template <class Body>
auto guarded_number(const Body& body) noexcept -> decltype(body()) {
  try {
    return body();
  } catch (...) {
    set_python_error();
    return -1;
  }
}

// Takes the new reference that a CPython function returned, or throws the error that it set.
inline nb::object checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

// Calls the user's code from inside the library.
nb::object call_back(nb::handle function, List<PyObject*> arguments);
// For use during a call: a first import runs Python, during which the interpreter may finalize.
nb::object import_module(const char* name);

// nanobind takes the unwinding of a daemon thread at exit for an exception, and hands translators a
// null one. Call this after every other translator is registered, so that it comes first.
void park_threads_that_end_in_bindings();

// Never freed, so it can be compared by address.
inline PyObject* interned(const char* text) { return PyUnicode_InternFromString(text); }
const char* class_of(nb::handle object);

template <class Function>
PyType_Slot slot(int id, Function* function) {
  return {id, reinterpret_cast<void*>(function)};
}
// A heap type, never freed. `name` must outlive it.
PyTypeObject* make_type(const char* name, size_t size, unsigned flags, List<PyType_Slot> slots,
                        PyTypeObject* base = nullptr);
inline nb::handle as_handle(PyTypeObject* type) { return reinterpret_cast<PyObject*>(type); }

// A reference that the library may drop on any thread, even after the interpreter has gone.
class HeldObject {
 public:
  explicit HeldObject(nb::object object) : object_(object.release().ptr()) {}
  HeldObject(const HeldObject&) = delete;
  HeldObject& operator=(const HeldObject&) = delete;
  ~HeldObject();

  nb::handle get() const { return object_; }

 private:
  PyObject* object_;
};

}  // namespace trivet::python
