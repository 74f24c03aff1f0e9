#pragma once

#include "python/interpreter.h"

namespace trivet::python {

// A call as vectorcall passes it: the positional arguments, then one for each keyword.
struct Arguments {
  List<PyObject*> positional;
  PyObject* keyword_names = nullptr;

  size_t keyword_count() const {
    return keyword_names != nullptr ? PyTuple_GET_SIZE(keyword_names) : 0;
  }
  PyObject* keyword_name(size_t i) const { return PyTuple_GET_ITEM(keyword_names, i); }
  PyObject* keyword_value(size_t i) const { return positional.end()[i]; }
  List<PyObject*> all() const { return {positional.data(), positional.size() + keyword_count()}; }
};

}  // namespace trivet::python
