// `x[key]`, `x[key] = value` and `len(x)`.

#include "ops/support/subscript.h"

#include "python/from_data.h"
#include "python/numbers.h"
#include "python/numpy.h"
#include "python/overrides.h"
#include "python/tensor_object.h"
#include "python/tracing.h"

namespace trivet::python {
namespace {

using Subscripts = SmallVector<Subscript, 4>;

// Saturates, as Python's own slices do.
std::optional<int64_t> to_bound(PyObject* bound) {
  if (bound == Py_None) return std::nullopt;
  if (is_traced_number(bound)) return to_bound(plain_number(bound).ptr());
  const Py_ssize_t value = PyNumber_AsSsize_t(bound, nullptr);
  if (value == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  return value;
}

bool is_index_sequence(nb::handle item) {
  return PySequence_Check(item.ptr()) != 0 && !PyUnicode_Check(item.ptr());
}

Tensor indices_from(nb::handle sequence, DeviceId device) {
  const DType given = dtype_of_data(sequence);
  const bool is_mask = given == DType::kBool || given == DType::kUInt8;
  TRIVET_CHECK_INDEX(!is_ndarray(sequence) || !is_inexact(given),
                     "arrays used as indices must hold integers or bools, got {}", given);
  return tensor_from_data(sequence, {is_mask ? given : DType::kInt64, device});
}

Subscript to_subscript(nb::handle item, const Tensor& input) {
  if (PySlice_Check(item.ptr())) {
    const auto& slice = *reinterpret_cast<PySliceObject*>(item.ptr());
    return Slice{to_bound(slice.start), to_bound(slice.stop), to_bound(slice.step).value_or(1)};
  }
  if (item.is_none()) return NewAxis();
  if (item.is(Py_Ellipsis)) return Ellipsis();
  if (is_tensor(item)) return tensor_of(item);
  if (is_index_sequence(item)) return indices_from(item, input.device());
  if (const auto index = to_int(item, Numbers::kOnly)) return *index;
  if (const auto truth = to_bool(item)) return *truth;
  fail(ErrorKind::kIndex,
       "only integers, slices, ..., None, bools and their sequences or tensors are valid indices, "
       "got {}",
       class_of(item));
}

// NumPy's old rule, which PyTorch keeps: a short list that holds more than numbers is a tuple.
bool lists_subscripts(nb::handle key) {
  constexpr Py_ssize_t kLongest = 31;
  if (PyTuple_Check(key.ptr())) return true;
  if (!PyList_Check(key.ptr()) || PyList_GET_SIZE(key.ptr()) > kLongest) return false;
  return !all_items(key, [](nb::handle item) {
    return !is_tensor(item) && !is_index_sequence(item) && !PySlice_Check(item.ptr()) &&
           !item.is_none() && !item.is(Py_Ellipsis);
  });
}

// Mirrors the calls that `get_item` makes for a subscript.
void announce(nb::handle item, const Subscript& subscript, ComingCalls& coming) {
  const auto* index = std::get_if<Tensor>(&subscript);
  if (std::holds_alternative<int64_t>(subscript) || (index != nullptr && is_position(*index))) {
    coming.add("select", {{"index", nb::borrow(item)}});
  } else if (const auto* range = std::get_if<Slice>(&subscript); range && !range->takes_all()) {
    coming.add(
        "slice",
        {{"start", item.attr("start")}, {"end", item.attr("stop")}, {"step", item.attr("step")}});
  }
}

Subscripts to_subscripts(nb::handle key, const Tensor& input, ComingCalls& coming) {
  Subscripts subscripts;
  const auto add = [&](nb::handle item) {
    subscripts.push_back(to_subscript(item, input));
    if (is_tracing()) announce(item, subscripts.back(), coming);
    return true;
  };
  lists_subscripts(key) ? all_items(key, add) : add(key);
  return subscripts;
}

TensorOrScalar to_value(nb::handle value, const Tensor& input) {
  if (is_tensor(value)) return tensor_of(value);
  if (is_traced_number(value)) return tensor_from_data(value, TensorOptions::like(input));
  if (const auto number = to_scalar(value, Numbers::kOnly)) return *number;
  fail(ErrorKind::kType, "can't assign a {} to a tensor of {}", class_of(value), input.dtype());
}

PyObject* read(PyObject* self, PyObject* key) {
  return guarded([&] {
    nb::object overridden = call_method_override("__getitem__", {{self, key}});
    if (overridden.is_valid()) return overridden;
    const Tensor& input = tensor_of(self);
    ComingCalls coming;
    return wrap(get_item(input, to_subscripts(key, input, coming)), result_class({self}));
  });
}

int write(PyObject* self, PyObject* key, PyObject* value) {
  return guarded_number([&] {
    TRIVET_CHECK_TYPE(value != nullptr, "a tensor's items cannot be deleted");
    if (!call_method_override("__setitem__", {{self, key, value}}).is_valid()) {
      const Tensor& input = tensor_of(self);
      ComingCalls coming;
      const Subscripts subscripts = to_subscripts(key, input, coming);
      set_item(input, subscripts, to_value(value, input));
    }
    return 0;
  });
}

Py_ssize_t length(PyObject* self) {
  return guarded_number([&]() -> Py_ssize_t {
    TRIVET_CHECK_TYPE(tensor_of(self).dim() > 0, "len() of a 0-d tensor");
    if (is_tracing()) trace_length(tensor_of(self));
    return tensor_of(self).sizes()[0];
  });
}

}  // namespace

std::vector<PyType_Slot> subscript_slots() {
  return {slot(Py_mp_subscript, read), slot(Py_mp_ass_subscript, write),
          slot(Py_mp_length, length)};
}

}  // namespace trivet::python
