#pragma once

// `_C.TensorBase`. The package derives `Tensor` from it, and results are made in that class.

#include "python/wrapper.h"

namespace trivet::python {

extern PyTypeObject* tensor_base;
extern PyTypeObject* tensor_class;

inline bool is_tensor(nb::handle object) {
  PyTypeObject* type = Py_TYPE(object.ptr());
  if (type == tensor_class) return true;
  return PyType_HasFeature(type, Py_TPFLAGS_HEAPTYPE) && PyType_IsSubtype(type, tensor_base);
}
// Trusts that the object is a tensor.
inline const Tensor& tensor_of(nb::handle object) { return Wrapper<Tensor>::of(object).handle; }
// Throws TypeError, in which `name` stands for the items. None becomes an undefined tensor.
std::vector<Tensor> tensors_of(const nb::tuple& items, const char* name, bool takes_none = false);
// None for an undefined tensor.
nb::object wrap(Tensor tensor, PyTypeObject* type = tensor_class);
nb::object wrap_all(TensorList tensors, PyTypeObject* type = tensor_class);
// The class for the results of an op on these arguments: the one that `propagate_tensor_class`
// named if any of them has it. That spares MindSpore's Tensor the cost of `__torch_function__`.
PyTypeObject* result_class(List<PyObject*> arguments);

// The slots that other files fill in.
std::vector<PyType_Slot> operator_slots();
std::vector<PyType_Slot> subscript_slots();

template <class Function, class... Extras>
void define_tensor_method(const char* name, Function function, const Extras&... extras) {
  nb::cpp_function_def(function, nb::scope(as_handle(tensor_base)), nb::name(name), nb::is_method(),
                       extras...);
}

}  // namespace trivet::python

template <>
struct nanobind::detail::type_caster<trivet::Tensor> {
  NB_TYPE_CASTER(trivet::Tensor, const_name("Tensor"))

  bool from_python(handle source, uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    if (trivet::python::is_tensor(source)) value = trivet::python::tensor_of(source);
    return value.defined();
  }
  static handle from_cpp(trivet::Tensor tensor, rv_policy /*policy*/,
                         cleanup_list* /*cleanup*/) noexcept {
    return trivet::python::guarded([&] { return trivet::python::wrap(std::move(tensor)); });
  }
};
