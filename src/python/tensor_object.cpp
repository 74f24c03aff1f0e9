#include "python/tensor_object.h"

#include <algorithm>

#include "autograd/variable.h"
#include "ops/metadata.h"
#include "python/from_data.h"
#include "python/module.h"
#include "python/node_object.h"
#include "python/numbers.h"
#include "python/size.h"
#include "python/tracing.h"
#include "python/values.h"

namespace trivet::python {

PyTypeObject* tensor_base = nullptr;
PyTypeObject* tensor_class = nullptr;

nb::object wrap(Tensor tensor, PyTypeObject* type) {
  return Wrapper<Tensor>::wrap(std::move(tensor), type);
}

nb::object wrap_all(TensorList tensors, PyTypeObject* type) {
  nb::object items = checked(PyTuple_New(std::ssize(tensors)));
  for (size_t i = 0; i < tensors.size(); ++i) {
    PyTuple_SET_ITEM(items.ptr(), i, wrap(tensors[i], type).release().ptr());
  }
  return items;
}

std::vector<Tensor> tensors_of(const nb::tuple& items, const char* name, bool takes_none) {
  std::vector<Tensor> tensors;
  for (const nb::handle item : items) {
    TRIVET_CHECK_TYPE(is_tensor(item) || (takes_none && item.is_none()),
                      "{} must be tensors, got {}", name, class_of(item));
    tensors.push_back(item.is_none() ? Tensor() : tensor_of(item));
  }
  return tensors;
}

namespace {

PyTypeObject* propagated_class = nullptr;

bool is_propagated(nb::handle object) {
  return PyObject_TypeCheck(object.ptr(), propagated_class) != 0;
}

bool holds_propagated(nb::handle object) {
  if (!is_list_or_tuple(object)) return is_propagated(object);
  return !all_items(object, [](nb::handle item) { return !is_propagated(item); });
}

PyTypeObject* as_tensor_class(nb::handle object) {
  auto* type = reinterpret_cast<PyTypeObject*>(object.ptr());
  TRIVET_CHECK_TYPE(PyType_Check(object.ptr()) && PyType_IsSubtype(type, tensor_base),
                    "cls must be a subclass of Tensor, got {}", nb::repr(object).c_str());
  return type;
}

void read_keyword(std::string_view name, nb::handle value, nb::tuple& arguments,
                  TensorOptions& options) {
  if (name == "device") {
    options.device = optional_device(value);
    return;
  }
  TRIVET_CHECK_TYPE(arguments.empty() && (name == "size" || name == "data"),
                    "Tensor() got an unexpected keyword argument '{}'", name);
  arguments = name == "size" ? nb::tuple(value) : nb::make_tuple(value);
}

PyObject* construct(PyTypeObject* type, PyObject* positional, PyObject* keywords) {
  return guarded([&] {
    auto arguments = nb::borrow<nb::tuple>(positional);
    TensorOptions options;
    if (keywords != nullptr) {
      for (const auto [name, value] : nb::borrow<nb::dict>(keywords)) {
        read_keyword(nb::str(name).c_str(), value, arguments, options);
      }
    }
    return Wrapper<Tensor>::wrap(legacy_tensor(arguments, options), type);
  });
}

// Any other cycle passes through a dict or a closure, which the collector clears.
int clear(PyObject* self) {
  if (AutogradMeta* meta = find_meta(tensor_of(self))) meta->grad = Tensor();
  return 0;
}

// Attributes that can be assigned, or that are read too often to go through the argument parser.

template <auto kRead>
PyObject* getter(PyObject* self, void* /*closure*/) {
  return guarded([&] { return kRead(tensor_of(self)); });
}

// `del` assigns None.
template <auto kWrite>
int setter(PyObject* self, PyObject* value, void* /*closure*/) {
  return guarded_number([&] {
    kWrite(tensor_of(self), value != nullptr ? value : Py_None);
    return 0;
  });
}

nb::object shape(const Tensor& self) {
  return is_tracing() ? traced_shape(self) : make_size(self.sizes());
}
nb::object ndim(const Tensor& self) { return nb::int_(self.dim()); }
nb::object dtype(const Tensor& self) { return to_python(self.dtype()); }
nb::object device(const Tensor& self) { return to_python(self.device()); }
nb::object requires_grad(const Tensor& self) { return nb::bool_(self.requires_grad()); }
nb::object grad(const Tensor& self) {
  Tensor gradient = grad_of(self);
  if (!gradient.defined() && !is_leaf(self) && !meta_of(self).retains_grad) {
    warn(
        "The .grad attribute of a Tensor that is not a leaf Tensor is being accessed, and "
        "backward() leaves it None. Call retain_grad() on this tensor first, or read the leaf's");
  }
  return wrap(std::move(gradient));
}
nb::object history(const Tensor& self) { return wrap(grad_fn(self)); }

void assign_requires_grad(const Tensor& self, PyObject* value) {
  TRIVET_CHECK(PyBool_Check(value), "requires_grad must be a bool, got {}", class_of(value));
  TRIVET_CHECK(is_leaf(self), "you can only change requires_grad flags of leaf variables");
  set_requires_grad(self, value == Py_True);
}

void assign_grad(const Tensor& self, PyObject* value) {
  TRIVET_CHECK_TYPE(value == Py_None || is_tensor(value), "grad must be a Tensor or None, got {}",
                    class_of(value));
  set_grad(self, value == Py_None ? Tensor() : tensor_of(value));
}

std::array<PyGetSetDef, 9> attributes{{
    {"shape", getter<shape>},
    {"ndim", getter<ndim>},
    {"dtype", getter<dtype>},
    {"device", getter<device>},
    {"requires_grad", getter<requires_grad>, setter<assign_requires_grad>},
    {"grad", getter<grad>, setter<assign_grad>},
    {"grad_fn", getter<history>},
    kDictAttribute,
}};

nb::object size(const Tensor& self, nb::handle dim) {
  if (dim.is_none()) return shape(self);
  const std::optional<int64_t> index = to_int(dim, Numbers::kOrTensors);
  TRIVET_CHECK_TYPE(index, "size(): argument 'dim' must be int, not {}", class_of(dim));
  return is_tracing() ? traced_size(self, *index) : nb::int_(self.size(*index));
}

nb::object make_subclass(nb::handle type, const Tensor& data, bool requires_grad) {
  Tensor leaf = data.alias(data.operand());
  if (requires_grad) set_requires_grad(leaf, true);
  return Wrapper<Tensor>::wrap(std::move(leaf), as_tensor_class(type));
}

nb::object as_subclass(const Tensor& self, nb::handle type) {
  return Wrapper<Tensor>::wrap(alias_of(self), as_tensor_class(type));
}

}  // namespace

PyTypeObject* result_class(List<PyObject*> arguments) {
  if (propagated_class == nullptr) return tensor_class;
  return std::ranges::any_of(arguments, holds_propagated) ? propagated_class : tensor_class;
}

void bind_tensor_object(nb::module_& module) {
  std::vector<PyType_Slot> slots{slot(Py_tp_new, construct), slot(Py_tp_clear, clear),
                                 slot(Py_tp_getset, attributes.data())};
  for (const auto& more : {operator_slots(), subscript_slots()}) {
    slots.insert(slots.end(), more.begin(), more.end());
  }
  tensor_class = tensor_base = Wrapper<Tensor>::make_type("trivet._C.TensorBase", 0, slots);
  module.attr("TensorBase") = as_handle(tensor_base);
  module.def("set_tensor_class",
             [](nb::handle type) { tensor_class = as_tensor_class(type.inc_ref()); });
  module.def("propagate_tensor_class",
             [](nb::handle type) { propagated_class = as_tensor_class(type.inc_ref()); });

  define_tensor_method("size", size, nb::arg("dim") = nb::none());
  define_tensor_method("size", size, nb::kw_only(), nb::arg("axis"));
  define_tensor_method("as_subclass", as_subclass, nb::arg("cls"));
  nb::cpp_function_def(make_subclass, nb::scope(as_handle(tensor_base)), nb::name("_make_subclass"),
                       nb::arg("cls"), nb::arg("data"), nb::arg("require_grad") = false);
}

}  // namespace trivet::python
