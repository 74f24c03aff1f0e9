#include "python/numpy.h"

#include <algorithm>
#include <bit>

#include "python/module.h"
#include "python/numbers.h"
#include "python/storage.h"
#include "python/tensor_object.h"
#include "python/tracing.h"
#include "python/values.h"
#include "tensor/modes.h"

namespace trivet::python {
namespace {

// No object is of a NumPy class until someone has imported NumPy.
bool is_numpy(nb::handle object, const char* class_name, PyTypeObject*& cached_class) {
  if (cached_class == nullptr) {
    static PyObject* const kNumpy = interned("numpy");
    PyObject* numpy = PyDict_GetItem(PyImport_GetModuleDict(), kNumpy);
    if (numpy == nullptr || !nb::hasattr(numpy, class_name)) return false;
    cached_class = reinterpret_cast<PyTypeObject*>(nb::getattr(numpy, class_name).release().ptr());
  }
  return PyObject_TypeCheck(object.ptr(), cached_class) != 0;
}

const Py_buffer& buffer_of(nb::handle memory_view) {
  return *PyMemoryView_GET_BUFFER(memory_view.ptr());
}

// `format` is in the notation of the `struct` module.
std::optional<DType> dtype_of(const Py_buffer& buffer) {
  constexpr std::string_view kNativeOrders =
      std::endian::native == std::endian::little ? "@=<" : "@=>";
  std::string_view format = buffer.format;
  format.remove_prefix(std::min(format.find_first_not_of(kNativeOrders), format.size()));
  const auto is_one_of = [&](std::string_view codes) {
    return format.size() == 1 && codes.find(format) != std::string_view::npos;
  };
  const auto matches = [&](const DTypeInfo& dtype) {
    if (dtype.size != buffer.itemsize) return false;
    switch (dtype.kind) {
      case DTypeKind::kBool: return format == "?";
      case DTypeKind::kInteger: return is_one_of(dtype.is_signed ? "bhilq" : "BHILQ");
      case DTypeKind::kFloating: return is_one_of("efd");
      default: return format == "Zf" || format == "Zd";
    }
  };
  const auto* found = std::ranges::find_if(kDTypeInfo, matches);
  return found != kDTypeInfo.end() ? std::optional(static_cast<DType>(found - kDTypeInfo.begin()))
                                   : std::nullopt;
}

// A null object for the dtypes that NumPy does not export, such as dates.
nb::object try_memory_view(nb::handle object) {
  PyObject* view = PyMemoryView_FromObject(object.ptr());
  if (view == nullptr) PyErr_Clear();
  return nb::steal(view);
}

struct BufferOwner final : RefCounted {
  explicit BufferOwner(nb::object memory_view) : view(std::move(memory_view)) {}
  HeldObject view;
};

void warn_of_writes() {
  static bool warned = false;
  if (std::exchange(warned, true)) return;
  warn("the given memory is not writable, but tensors always are: do not write to this one");
}

Tensor from_numpy(nb::handle array) {
  TRIVET_CHECK_TYPE(is_ndarray(array), "expected np.ndarray (got {})", class_of(array));
  Operand elements = array_elements(array);
  TRIVET_CHECK_VALUE(std::ranges::none_of(elements.strides, [](int64_t step) { return step < 0; }),
                     "a tensor cannot share an array with negative strides, got {}; "
                     "pass array.copy()",
                     elements.strides);
  const auto& owner = static_cast<const BufferOwner&>(*elements.storage->owner());
  if (buffer_of(owner.view.get()).readonly != 0) warn_of_writes();
  return Tensor(std::move(elements));
}

Tensor from_buffer(nb::handle object, nb::handle dtype_object, int64_t count, int64_t offset) {
  const OpScope scope("frombuffer");
  const DType dtype = required_dtype(dtype_object);
  TRIVET_CHECK_VALUE(PyObject_CheckBuffer(object.ptr()) != 0,
                     "the object must have the buffer protocol, got {}", class_of(object));
  const nb::object view = checked(PyMemoryView_FromObject(object.ptr()));
  const Py_buffer& buffer = buffer_of(view);
  TRIVET_CHECK_VALUE(PyBuffer_IsContiguous(&buffer, 'C') != 0, "the buffer must be contiguous");
  TRIVET_CHECK_VALUE(offset >= 0 && offset < buffer.len,
                     "offset must lie within the buffer's {} bytes, got {}", buffer.len, offset);
  const int64_t bytes = buffer.len - offset;
  const int64_t available = bytes / size_of(dtype);
  TRIVET_CHECK_VALUE(count >= 0 || bytes % size_of(dtype) == 0,
                     "{} bytes are not a whole number of {} elements", bytes, dtype);
  TRIVET_CHECK_VALUE(count != 0 && count <= available, "count must be -1, or from 1 to {}, got {}",
                     available, count);
  if (buffer.readonly != 0) warn_of_writes();
  return Tensor(borrow_elements(static_cast<std::byte*>(buffer.buf) + offset, dtype,
                                {count < 0 ? available : count}, {1},
                                Ref<BufferOwner>::make(view)));
}

nb::object to_array(const Tensor& tensor) {
  TRIVET_CHECK_TYPE(tensor.device().is_cpu(),
                    "can't convert a tensor on {} to numpy; use Tensor.cpu() first",
                    tensor.device());
  TRIVET_CHECK(
      !tensor.requires_grad() || !GradMode::is_taping(),
      "Can't call numpy() on Tensor that requires grad. Use tensor.detach().numpy() instead.");
  TRIVET_CHECK_TYPE(tensor.dtype() != DType::kBFloat16,
                    "NumPy has no bfloat16; use Tensor.float() first");
  if (is_tracing()) trace_reading(tensor, "numpy()");
  const nb::object array_class = import_module("numpy").attr("ndarray");
  const char* dtype = info(tensor.dtype()).name;
  if (tensor.numel() == 0) return array_class(to_tuple(tensor.sizes()), dtype);
  const int64_t element_size = size_of(tensor.dtype());
  Shape strides = tensor.strides();
  for (int64_t& stride : strides) stride *= element_size;
  return array_class(to_tuple(tensor.sizes()), dtype, expose(tensor.storage()),
                     tensor.offset() * element_size, to_tuple(strides));
}

}  // namespace

bool is_ndarray(nb::handle object) {
  static PyTypeObject* array_class = nullptr;
  return is_numpy(object, "ndarray", array_class);
}

std::optional<NumpyScalar> to_numpy_scalar(nb::handle object) {
  static PyTypeObject* scalar_class = nullptr;
  if (!is_numpy(object, "generic", scalar_class)) return std::nullopt;
  const nb::object view = try_memory_view(object);
  if (!view.is_valid() || buffer_of(view).ndim != 0) return std::nullopt;
  const std::optional<DType> dtype = dtype_of(buffer_of(view));
  if (!dtype) return std::nullopt;
  return NumpyScalar{Scalar::load(buffer_of(view).buf, *dtype), *dtype};
}

Operand array_elements(nb::handle array) {
  const nb::object view = try_memory_view(array);
  const std::optional<DType> dtype = view.is_valid() ? dtype_of(buffer_of(view)) : std::nullopt;
  if (!dtype) {
    const nb::object numpy_dtype = array.attr("dtype");
    TRIVET_CHECK_VALUE(nb::bool_(numpy_dtype.attr("isnative")),
                       "an array must be in the machine's byte order, got {}",
                       nb::str(numpy_dtype).c_str());
    fail(ErrorKind::kType, "can't convert an array of {}: tensors hold bools and numbers",
         nb::str(numpy_dtype).c_str());
  }
  const Py_buffer& buffer = buffer_of(view);
  Shape strides(buffer.strides, buffer.strides + buffer.ndim);
  for (int64_t& stride : strides) {
    TRIVET_CHECK_VALUE(stride % buffer.itemsize == 0,
                       "an array's strides must be multiples of its element size {}, got {}",
                       buffer.itemsize, stride);
    stride /= buffer.itemsize;
  }
  return borrow_elements(buffer.buf, *dtype, Shape(buffer.shape, buffer.shape + buffer.ndim),
                         strides, Ref<BufferOwner>::make(view));
}

void bind_numpy(nb::module_& module) {
  module.def("is_ndarray", is_ndarray, nb::arg().none());
  module.def("from_numpy", from_numpy, nb::arg().none());
  module.def("from_buffer", from_buffer);
  module.def("to_numpy", to_array);
}

}  // namespace trivet::python
