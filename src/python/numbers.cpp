#include "python/numbers.h"

#include "kernel/host.h"
#include "python/numpy.h"
#include "python/tensor_object.h"
#include "python/tracing.h"

namespace trivet::python {
namespace {

Scalar scalar_of_int(PyObject* number) {
  int overflow = 0;
  const int64_t value = PyLong_AsLongLongAndOverflow(number, &overflow);
  if (overflow == 0) return value;
  const uint64_t large = PyLong_AsUnsignedLongLong(number);
  if (PyErr_Occurred() != nullptr) throw nb::python_error();
  return large;
}

std::optional<int64_t> int_of_tensor(const Tensor& tensor, Numbers numbers) {
  if (numbers == Numbers::kOnly || tensor.numel() != 1 || !is_integer(tensor.dtype())) return {};
  return read_scalar(tensor.operand()).to_int();
}

}  // namespace

std::optional<bool> to_bool(nb::handle object) {
  if (PyBool_Check(object.ptr())) return object.is(Py_True);
  const std::optional<NumpyScalar> number = to_numpy_scalar(object);
  if (number && number->dtype == DType::kBool) return number->value.to_bool();
  return std::nullopt;
}

std::optional<int64_t> to_int(nb::handle object, Numbers numbers) {
  PyObject* given = object.ptr();
  if (PyLong_CheckExact(given)) {
    int overflow = 0;
    const int64_t value = PyLong_AsLongLongAndOverflow(given, &overflow);
    TRIVET_CHECK_VALUE(overflow == 0, "an int must fit 64 bits, got {}", nb::str(object).c_str());
    return value;
  }
  if (is_tensor(object)) return int_of_tensor(tensor_of(object), numbers);
  if (is_traced_number(object)) return to_int(plain_number(object), numbers);
  if (PyIndex_Check(given) == 0 || to_bool(object).has_value()) return std::nullopt;
  PyObject* index = PyNumber_Index(given);
  if (index == nullptr && PyErr_ExceptionMatches(PyExc_TypeError) != 0) {
    PyErr_Clear();  // every NumPy array has `__index__`, and most refuse
    return std::nullopt;
  }
  return to_int(checked(index), numbers);
}

std::optional<double> to_double(nb::handle object, Numbers numbers) {
  if (PyFloat_Check(object.ptr())) return PyFloat_AS_DOUBLE(object.ptr());
  if (PyLong_Check(object.ptr()))
    return PyFloat_AS_DOUBLE(checked(PyNumber_Float(object.ptr())).ptr());
  const std::optional<Scalar> number = to_scalar(object, numbers);
  if (!number || number->kind() == DTypeKind::kComplex) return std::nullopt;
  return number->to_double();
}

std::optional<Scalar> to_scalar(nb::handle object, Numbers numbers) {
  PyObject* given = object.ptr();
  if (PyBool_Check(given)) return given == Py_True;
  if (PyLong_Check(given)) return scalar_of_int(given);
  if (PyFloat_Check(given)) return PyFloat_AS_DOUBLE(given);
  if (is_tensor(object)) {
    // Reading a number out of a tensor that needs a gradient would lose that gradient.
    const Tensor& tensor = tensor_of(object);
    if (numbers == Numbers::kOnly || tensor.dim() != 0 || tensor.requires_grad()) return {};
    return read_scalar(tensor.operand());
  }
  if (is_traced_number(object)) return to_scalar(plain_number(object), numbers);
  if (PyComplex_Check(given)) {
    return Scalar::complex(PyComplex_RealAsDouble(given), PyComplex_ImagAsDouble(given));
  }
  const std::optional<NumpyScalar> number = to_numpy_scalar(object);
  return number ? std::optional(number->value) : std::nullopt;
}

std::optional<std::string_view> to_text(nb::handle object) {
  if (!PyUnicode_Check(object.ptr())) return std::nullopt;
  Py_ssize_t size = 0;
  const char* text = PyUnicode_AsUTF8AndSize(object.ptr(), &size);
  if (text == nullptr) throw nb::python_error();
  return std::string_view(text, size);
}

nb::object to_python(const Scalar& scalar) {
  switch (scalar.kind()) {
    case DTypeKind::kBool: return nb::bool_(scalar.to_bool());
    case DTypeKind::kInteger:
      return checked(scalar.is_large_unsigned() ? PyLong_FromUnsignedLongLong(scalar.to_int())
                                                : PyLong_FromLongLong(scalar.to_int()));
    case DTypeKind::kFloating: return checked(PyFloat_FromDouble(scalar.to_double()));
    default: return checked(PyComplex_FromDoubles(scalar.to_double(), scalar.imag()));
  }
}

nb::object to_tuple(IntList items, PyTypeObject* type) {
  const Py_ssize_t count = std::ssize(items);
  nb::object tuple =
      checked(type == &PyTuple_Type ? PyTuple_New(count) : type->tp_alloc(type, count));
  for (Py_ssize_t i = 0; i < count; ++i) {
    PyTuple_SET_ITEM(tuple.ptr(), i, checked(PyLong_FromLongLong(items[i])).release().ptr());
  }
  return tuple;
}

}  // namespace trivet::python
