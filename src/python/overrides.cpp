#include "python/overrides.h"

#include <algorithm>

#include "python/module.h"
#include "python/numbers.h"
#include "python/tensor_object.h"

namespace trivet::python {
namespace {

PyObject* protocol_name = nullptr;
// A class opts out by setting its `__torch_function__` to this.
PyObject* disabled_protocol = nullptr;
constinit thread_local bool subclasses_override = true;

struct OverridesDisabled {
  bool before = true;
};

// One argument of each overriding class, a subclass before its bases.
using Overriders = SmallVector<PyObject*, 4>;

void consider(PyObject* object, Overriders& found) {
  PyTypeObject* type = Py_TYPE(object);
  if (type == tensor_class || !PyType_HasFeature(type, Py_TPFLAGS_HEAPTYPE)) return;
  const PyObject* protocol = _PyType_Lookup(type, protocol_name);
  if (protocol == nullptr || protocol == disabled_protocol) return;
  if (!subclasses_override && is_tensor(object)) return;
  if (std::ranges::any_of(found, [&](PyObject* other) { return Py_IS_TYPE(other, type); })) return;
  found.insert(std::ranges::find_if(
                   found, [&](PyObject* other) { return PyType_IsSubtype(type, Py_TYPE(other)); }),
               object);
}

Overriders find_overriders(List<PyObject*> objects) {
  Overriders found;
  for (PyObject* object : objects) {
    if (!is_list_or_tuple(object)) {
      consider(object, found);
      continue;
    }
    for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(object); ++i) {
      consider(PySequence_Fast_GET_ITEM(object, i), found);
    }
  }
  return found;
}

nb::tuple tuple_of(List<PyObject*> objects) {
  nb::list items;
  for (PyObject* object : objects) items.append(nb::handle(object));
  return nb::tuple(items);
}

nb::object dispatch(nb::handle function, const nb::tuple& overriders, nb::handle positional,
                    nb::handle keywords) {
  nb::list classes;
  for (const nb::handle overrider : overriders) classes.append(overrider.type());
  const nb::tuple types(classes);
  for (const nb::handle overrider : overriders) {
    nb::object result = call_back(nb::getattr(overrider, protocol_name),
                                  {function.ptr(), types.ptr(), positional.ptr(), keywords.ptr()});
    if (!result.is(Py_NotImplemented)) return result;
  }
  fail(ErrorKind::kType, "no implementation of {} in the __torch_function__ of {}",
       nb::repr(function).c_str(), nb::repr(classes).c_str());
}

nb::object dispatch(nb::handle function, const Overriders& found, const Arguments& arguments) {
  const nb::tuple overriders = tuple_of(found);
  const nb::dict keywords;
  for (size_t i = 0; i < arguments.keyword_count(); ++i) {
    keywords[nb::handle(arguments.keyword_name(i))] = nb::handle(arguments.keyword_value(i));
  }
  return dispatch(function, overriders, tuple_of(arguments.positional), keywords);
}

nb::tuple overriders_among(nb::handle objects) {
  const nb::tuple items(objects);
  return tuple_of(find_overriders({items.ptr()}));
}

}  // namespace

nb::object call_override(nb::handle function, const Arguments& arguments) {
  const Overriders found = find_overriders(arguments.all());
  return found.empty() ? nb::object() : dispatch(function, found, arguments);
}

nb::object call_method_override(const char* name, const Arguments& arguments) {
  const Overriders found = find_overriders(arguments.all());
  if (found.empty()) return {};
  return dispatch(nb::getattr(as_handle(tensor_base), name), found, arguments);
}

void bind_overrides(nb::module_& module) {
  protocol_name = interned("__torch_function__");
  nb::class_<OverridesDisabled>(module, "DisableTorchFunctionSubclass")
      .def(nb::init<>())
      .def("__enter__",
           [](OverridesDisabled& self) { self.before = std::exchange(subclasses_override, false); })
      .def("__exit__", [](const OverridesDisabled& self, const nb::args& /*exception*/) {
        subclasses_override = self.before;
      });

  module.def(
      "_disabled_torch_function_impl",
      [](nb::handle function, nb::handle /*types*/, nb::handle positional, nb::handle keywords) {
        const nb::tuple items(positional);
        const bool before = std::exchange(subclasses_override, false);
        PyObject* result = PyObject_Call(function.ptr(), items.ptr(),
                                         PyDict_Check(keywords.ptr()) ? keywords.ptr() : nullptr);
        subclasses_override = before;
        return checked(result);
      },
      nb::arg("func"), nb::arg("types"), nb::arg("args") = nb::tuple(),
      nb::arg("kwargs") = nb::none());
  disabled_protocol = nb::getattr(module, "_disabled_torch_function_impl").release().ptr();

  module.def("has_torch_function",
             [](nb::handle objects) { return !overriders_among(objects).empty(); });
  module.def("dispatch_torch_function", [](nb::handle function, nb::handle relevant,
                                           const nb::tuple& positional, const nb::dict& keywords) {
    return dispatch(function, overriders_among(relevant), positional, keywords);
  });
}

}  // namespace trivet::python
