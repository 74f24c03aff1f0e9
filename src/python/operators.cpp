// Python's operators and number conversions on tensors. Each operator is an op of the registry.

#include <algorithm>

#include "ops/metadata.h"
#include "python/from_data.h"
#include "python/numbers.h"
#include "python/numpy.h"
#include "python/op_object.h"
#include "python/tensor_object.h"

namespace trivet::python {
namespace {

template <size_t N>
struct OpName {
  constexpr OpName(const char (&literal)[N]) {  // NOLINT(modernize-avoid-c-arrays)
    std::copy_n(literal, N, text.begin());
  }
  std::array<char, N> text{};
};

template <OpName kName>
nb::handle op_named() {
  static const nb::handle op = find_method(kName.text.data());
  return op;
}

nb::object array_as_tensor(PyObject* object) {
  return is_ndarray(object) ? wrap(tensor_from_data(object, {.device = kCpu})) : nb::borrow(object);
}

PyObject* apply(nb::handle (*find_op)(), List<PyObject*> operands) {
  return guarded([&] {
    nb::object result = try_op(find_op(), {operands});
    if (!result.is_valid() && (is_ndarray(operands.front()) || is_ndarray(operands.back()))) {
      result = try_op(find_op(), {{array_as_tensor(operands.front()).ptr(),
                                   array_as_tensor(operands.back()).ptr()}});
    }
    return result.is_valid() ? result : nb::borrow(Py_NotImplemented);
  });
}

template <OpName kName>
PyObject* unary(PyObject* self) {
  return apply(op_named<kName>, {self});
}

// The tensor may be on either side.
template <OpName kName>
PyObject* binary(PyObject* left, PyObject* right) {
  return apply(op_named<kName>, {left, right});
}

template <OpName kName>
PyObject* power(PyObject* base, PyObject* exponent, PyObject* modulus) {
  if (modulus != Py_None) Py_RETURN_NOTIMPLEMENTED;
  return binary<kName>(base, exponent);
}

// Unlike `bitwise_not`, the operator refuses other dtypes with a TypeError.
PyObject* invert(PyObject* self) {
  return guarded([&] {
    const DType dtype = tensor_of(self).dtype();
    TRIVET_CHECK_TYPE(!is_inexact(dtype), "~ needs an integer or bool tensor, got {}", dtype);
    return checked(unary<"bitwise_not">(self));
  });
}

PyObject* compare(PyObject* self, PyObject* other, int relation) {
  switch (relation) {
    case Py_LT: return binary<"lt">(self, other);
    case Py_LE: return binary<"le">(self, other);
    case Py_EQ: return binary<"eq">(self, other);
    case Py_NE: return binary<"ne">(self, other);
    case Py_GT: return binary<"gt">(self, other);
    default: return binary<"ge">(self, other);
  }
}

// By identity, although `==` compares elements.
Py_hash_t hash(PyObject* self) { return PyBaseObject_Type.tp_hash(self); }

int truth(PyObject* self) {
  return guarded_number([&] { return tensor_is_nonzero(tensor_of(self)) ? 1 : 0; });
}

template <PyObject* (*kConvert)(PyObject*)>
PyObject* convert(PyObject* self) {
  return guarded([&] {
    const Tensor& tensor = tensor_of(self);
    TRIVET_CHECK_VALUE(tensor.numel() == 1,
                       "only one element tensors can be converted to Python scalars, got shape {}",
                       tensor.sizes());
    return checked(kConvert(to_python(tensor_item(tensor)).ptr()));
  });
}

PyObject* index(PyObject* self) {
  return guarded([&] {
    const Tensor& tensor = tensor_of(self);
    TRIVET_CHECK_TYPE(tensor.numel() == 1 && !is_inexact(tensor.dtype()),
                      "only integer tensors of a single element can be converted to an index, "
                      "got {} of shape {}",
                      tensor.dtype(), tensor.sizes());
    return checked(convert<PyNumber_Long>(self));
  });
}

}  // namespace

std::vector<PyType_Slot> operator_slots() {
  return {
      slot(Py_nb_add, binary<"add">),
      slot(Py_nb_subtract, binary<"sub">),
      slot(Py_nb_multiply, binary<"mul">),
      slot(Py_nb_true_divide, binary<"div">),
      slot(Py_nb_floor_divide, binary<"floor_divide">),
      slot(Py_nb_remainder, binary<"remainder">),
      slot(Py_nb_power, power<"pow">),
      slot(Py_nb_matrix_multiply, binary<"matmul">),
      slot(Py_nb_and, binary<"bitwise_and">),
      slot(Py_nb_or, binary<"bitwise_or">),
      slot(Py_nb_xor, binary<"bitwise_xor">),
      slot(Py_nb_lshift, binary<"bitwise_left_shift">),
      slot(Py_nb_rshift, binary<"bitwise_right_shift">),
      slot(Py_nb_inplace_add, binary<"add_">),
      slot(Py_nb_inplace_subtract, binary<"sub_">),
      slot(Py_nb_inplace_multiply, binary<"mul_">),
      slot(Py_nb_inplace_true_divide, binary<"div_">),
      slot(Py_nb_inplace_floor_divide, binary<"floor_divide_">),
      slot(Py_nb_inplace_remainder, binary<"remainder_">),
      slot(Py_nb_inplace_power, power<"pow_">),
      slot(Py_nb_inplace_and, binary<"bitwise_and_">),
      slot(Py_nb_inplace_or, binary<"bitwise_or_">),
      slot(Py_nb_inplace_xor, binary<"bitwise_xor_">),
      slot(Py_nb_inplace_lshift, binary<"bitwise_left_shift_">),
      slot(Py_nb_inplace_rshift, binary<"bitwise_right_shift_">),
      slot(Py_nb_negative, unary<"neg">),
      slot(Py_nb_positive, unary<"positive">),
      slot(Py_nb_absolute, unary<"abs">),
      slot(Py_nb_invert, invert),
      slot(Py_tp_richcompare, compare),
      slot(Py_tp_hash, hash),
      slot(Py_nb_bool, truth),
      slot(Py_nb_int, convert<PyNumber_Long>),
      slot(Py_nb_float, convert<PyNumber_Float>),
      slot(Py_nb_index, index),
  };
}

}  // namespace trivet::python
