#include "python/size.h"

#include "python/module.h"
#include "python/numbers.h"
#include "python/tracing.h"

namespace trivet::python {
namespace {

PyTypeObject* size_type = nullptr;

Shape items_of(nb::handle iterable) {
  Shape sizes;
  for (const nb::handle item : iterable) {
    const std::optional<int64_t> size = to_int(item, Numbers::kOrTensors);
    TRIVET_CHECK_TYPE(size, "torch.Size() takes an iterable of 'int' (item {} is '{}')",
                      sizes.size(), class_of(item));
    sizes.push_back(*size);
  }
  return sizes;
}

// Takes what a slot of tuple returned.
PyObject* keep_type(PyObject* result) {
  if (result == nullptr || !PyTuple_Check(result)) return result;
  return guarded([&] { return size_from(nb::steal(result)); });
}

PyObject* construct(PyTypeObject* /*type*/, PyObject* arguments, PyObject* keywords) {
  return keep_type(PyTuple_Type.tp_new(&PyTuple_Type, arguments, keywords));
}

PyObject* subscript(PyObject* self, PyObject* key) {
  return keep_type(PyTuple_Type.tp_as_mapping->mp_subscript(self, key));
}

PyObject* concatenate(PyObject* left, PyObject* right) {
  if (!PyTuple_Check(left) || !PyTuple_Check(right)) Py_RETURN_NOTIMPLEMENTED;
  return keep_type(PyTuple_Type.tp_as_sequence->sq_concat(left, right));
}

PyObject* repeat(PyObject* self, Py_ssize_t count) {
  return keep_type(PyTuple_Type.tp_as_sequence->sq_repeat(self, count));
}

PyObject* represent(PyObject* self) {
  return guarded([&] { return nb::str("torch.Size({})").format(checked(PySequence_List(self))); });
}

PyObject* numel(PyObject* self, PyObject* /*unused*/) {
  return guarded([&] { return import_module("math").attr("prod")(nb::handle(self)); });
}

PyObject* reduce(PyObject* self, PyObject* /*unused*/) {
  return guarded([&] {
    return nb::make_tuple(as_handle(size_type), nb::make_tuple(to_tuple(items_of(self))));
  });
}

std::array<PyMethodDef, 3> methods{{
    {"numel", numel, METH_NOARGS},
    {"__reduce__", reduce, METH_NOARGS},
}};

}  // namespace

nb::object make_size(IntList sizes) { return to_tuple(sizes, size_type); }

nb::object size_from(nb::handle iterable) {
  const nb::tuple items(iterable);
  nb::object size = make_size(items_of(items));
  for (size_t i = 0; is_tracing() && i < items.size(); ++i) {
    if (!is_traced_number(items[i])) continue;
    PyTuple_SetItem(size.ptr(), static_cast<Py_ssize_t>(i), nb::object(items[i]).release().ptr());
  }
  return size;
}

bool is_size(nb::handle object) { return Py_TYPE(object.ptr()) == size_type; }

void bind_size(nb::module_& module) {
  size_type = make_type("trivet.Size", 0, Py_TPFLAGS_IMMUTABLETYPE,
                        {slot(Py_tp_new, construct), slot(Py_mp_subscript, subscript),
                         slot(Py_nb_add, concatenate), slot(Py_sq_repeat, repeat),
                         slot(Py_tp_repr, represent), slot(Py_tp_methods, methods.data())},
                        &PyTuple_Type);
  module.attr("Size") = as_handle(size_type);
}

}  // namespace trivet::python
