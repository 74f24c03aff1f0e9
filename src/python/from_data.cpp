#include "python/from_data.h"

#include <algorithm>

#include "autograd/variable.h"
#include "kernel/host.h"
#include "kernel/pending_work.h"
#include "kernel/submit.h"
#include "ops/factory.h"
#include "ops/metadata.h"
#include "python/module.h"
#include "python/numbers.h"
#include "python/numpy.h"
#include "python/size.h"
#include "python/tensor_object.h"
#include "python/tracing.h"
#include "python/values.h"

namespace trivet::python {
namespace {

// A list may contain itself.
constexpr size_t kDeepest = 128;
// Each dim of `tolist` takes a frame of the native stack.
constexpr int64_t kDeepestResult = 1000;

// A tensor inside a sequence counts as one number.
bool is_nested(nb::handle data) {
  TRIVET_CHECK_TYPE(!PyUnicode_Check(data.ptr()), "invalid data type 'str'");
  return PySequence_Check(data.ptr()) != 0 && !is_tensor(data);
}

nb::object items_of(nb::handle sequence, size_t depth) {
  TRIVET_CHECK_VALUE(depth < kDeepest, "too many dimensions '{}'", class_of(sequence));
  return checked(PySequence_Fast(sequence.ptr(), "not a sequence"));
}

// By the first item of each level; the others are checked as they are written.
Shape measure(nb::handle data, size_t depth = 0) {
  if (is_ndarray(data)) return array_elements(data).sizes;
  if (!is_nested(data)) return {};
  const nb::object items = items_of(data, depth);
  const int64_t count = PySequence_Fast_GET_SIZE(items.ptr());
  return count == 0 ? Shape{0} : join({{count}, measure(nb::object(items[0]), depth + 1)});
}

DType dtype_of_number(nb::handle data) {
  if (PyFloat_CheckExact(data.ptr())) return default_dtype();
  if (PyLong_CheckExact(data.ptr())) return DType::kInt64;
  if (is_tensor(data)) return tensor_of(data).dtype();
  if (const auto number = to_numpy_scalar(data)) return number->dtype;
  if (const auto number = to_scalar(data, Numbers::kOnly)) return number->natural_dtype();
  fail(ErrorKind::kRuntime, "Could not infer dtype of {}", class_of(data));
}

void promote_over(nb::handle data, size_t depth, std::optional<DType>& dtype) {
  const bool is_array = is_ndarray(data);
  if (!is_array && is_nested(data)) {
    all_items(items_of(data, depth), [&](nb::handle item) {
      promote_over(item, depth + 1, dtype);
      return true;
    });
    return;
  }
  const DType own = is_array ? array_elements(data).dtype : dtype_of_number(data);
  if (own != dtype) dtype = dtype ? promote_types(*dtype, own) : own;
}

Scalar number_for(nb::handle data, DType dtype) {
  if (is_tensor(data)) {
    TRIVET_CHECK_VALUE(tensor_of(data).numel() == 1,
                       "only one element tensors can be converted to Python scalars, got shape {}",
                       tensor_of(data).sizes());
    return read_scalar(tensor_of(data).operand());
  }
  if (PyLong_CheckExact(data.ptr()) && dtype != DType::kUInt64) {
    if (is_inexact(dtype)) return *to_double(data, Numbers::kOnly);
    return *to_int(data, Numbers::kOnly);
  }
  const std::optional<Scalar> number = to_scalar(data, Numbers::kOnly);
  TRIVET_CHECK_TYPE(number && (number->kind() != DTypeKind::kComplex || is_complex(dtype)),
                    "an element of {} must be a real number, got {}", dtype, class_of(data));
  return *number;
}

// Fills a new contiguous CPU tensor in row-major order.
class NestedWriter {
 public:
  explicit NestedWriter(const Operand& destination)
      : destination_(destination), exposure_(destination.storage) {}

  void write(nb::handle data, size_t depth = 0) {
    if (is_ndarray(data)) return write_array(array_elements(data), depth);
    if (depth == destination_.sizes.size()) return write_number(data);
    TRIVET_CHECK_TYPE(is_nested(data) || is_tensor(data), "expected a sequence at dim {}, got {}",
                      depth, class_of(data));
    const nb::object items = items_of(data, depth);
    const int64_t count = destination_.sizes[depth];
    for (int64_t i = 0; i == 0 || i < count; ++i) {
      // Checked each time, because reading an item can run code that shortens the list.
      const int64_t given = PySequence_Fast_GET_SIZE(items.ptr());
      TRIVET_CHECK_VALUE(given == count, "expected sequence of length {} at dim {} (got {})", count,
                         depth, given);
      if (i < count) write(nb::borrow(PySequence_Fast_GET_ITEM(items.ptr(), i)), depth + 1);
    }
  }

 private:
  void write_number(nb::handle data) {
    const DType dtype = destination_.dtype;
    const Scalar number = number_for(data, dtype);
    if (is_integer(dtype) && number.natural_dtype() != dtype) number.check_fits(dtype);
    number.store(exposure_.data() + written_++ * size_of(dtype), dtype);
  }

  void write_array(const Operand& array, size_t depth) {
    const IntList sizes = IntList(destination_.sizes).drop_first(depth);
    TRIVET_CHECK_VALUE(sizes == IntList(array.sizes),
                       "expected an array of shape {} at dim {} (got {})", sizes, depth,
                       array.sizes);
    Operand part = destination_.restrided(sizes, contiguous_strides(sizes));
    part.offset = std::exchange(written_, written_ + part.numel());
    run_copy(array, part);
  }

  const Operand& destination_;
  Exposure exposure_;
  int64_t written_ = 0;
};

Tensor copy_of(const Operand& source, DType dtype, DeviceId device) {
  const bool keeps_strides =
      std::ranges::none_of(source.strides, [](int64_t step) { return step < 0; }) &&
      source.is_dense();
  Tensor copy(keeps_strides ? Operand::empty(source.sizes, source.strides, dtype, device)
                            : Operand::empty(source.sizes, dtype, device));
  if (!device.is_meta()) run_copy(source, copy.operand());
  return copy;
}

Tensor copy_of_data(nb::handle data, const TensorOptions& options) {
  if (is_tensor(data)) {
    const Tensor& source = tensor_of(data);
    return copy_of(source.operand(), options.dtype.value_or(source.dtype()),
                   resolve(options.device.value_or(source.device())));
  }
  const DeviceId device = options.resolved_device();
  if (is_ndarray(data)) {
    const Operand source = array_elements(data);
    return copy_of(source, options.dtype.value_or(source.dtype), device);
  }
  const Shape sizes = measure(data);
  Tensor result = Tensor::empty(sizes, options.dtype ? *options.dtype : dtype_of_data(data), kCpu);
  NestedWriter(result.operand()).write(data);
  return device.is_cpu() ? result : copy_of(result.operand(), result.dtype(), device);
}

Tensor make_tensor(nb::handle data, nb::handle dtype, nb::handle device, bool requires_grad,
                   bool /*pin_memory*/) {
  const OpScope scope("tensor");
  if (is_tensor(data)) warn("to copy a tensor, prefer source.detach().clone() to tensor(source)");
  Tensor result = tensor_from_data(data, {optional_dtype(dtype), optional_device(device)});
  if (requires_grad) set_requires_grad(result, true);
  return result;
}

nb::object to_nested_list(const std::byte*& element, DType dtype, IntList sizes) {
  if (sizes.empty()) {
    return to_python(Scalar::load(std::exchange(element, element + size_of(dtype)), dtype));
  }
  nb::object list = checked(PyList_New(sizes[0]));
  for (int64_t i = 0; i < sizes[0]; ++i) {
    PyList_SET_ITEM(list.ptr(), i,
                    to_nested_list(element, dtype, sizes.drop_first(1)).release().ptr());
  }
  return list;
}

nb::object to_list(const Tensor& tensor) {
  if (is_tracing()) trace_reading(tensor, "tolist()");
  const Operand& source = tensor.operand();
  wait_to_read(*source.storage);  // outside the scope, as it is the program that reads
  const OpScope scope("tolist");
  TRIVET_CHECK_VALUE(source.rank() <= kDeepestResult,
                     "lists can be nested {} deep, got a tensor of {} dims", kDeepestResult,
                     source.rank());
  std::vector<std::byte> elements(checked_product({source.numel(), size_of(source.dtype)}));
  read_elements(source, elements.data());
  const std::byte* next = elements.data();
  return to_nested_list(next, source.dtype, Shape(source.sizes));
}

}  // namespace

DType dtype_of_data(nb::handle data) {
  std::optional<DType> dtype;
  promote_over(data, 0, dtype);
  return dtype.value_or(default_dtype());
}

Tensor tensor_from_data(nb::handle data, const TensorOptions& options) {
  Tensor result = copy_of_data(data, options);
  if (is_tracing()) trace_data(data, result);
  return result;
}

Tensor legacy_tensor(const nb::tuple& arguments, const TensorOptions& options) {
  const OpScope scope("new");
  const DType dtype = options.dtype.value_or(default_dtype());
  nb::object given_sizes = arguments;
  if (arguments.size() == 1) {
    const nb::object only = arguments[0];
    if (is_tensor(only)) {
      const Tensor& source = tensor_of(only);
      TRIVET_CHECK_TYPE(!options.dtype || source.dtype() == dtype,
                        "expected a tensor of {}, got {}", dtype, source.dtype());
      return alias_of(source);
    }
    if (nb::hasattr(only, "untyped")) {  // a storage
      return nb::cast<Tensor>(only.attr("untyped")().attr("_as_tensor")(to_python(dtype)));
    }
    if (is_size(only)) {
      given_sizes = only;
    } else if (is_nested(only)) {
      return tensor_from_data(only, {dtype, options.device});
    }
  }
  Shape sizes;
  for (const nb::handle item : given_sizes) {
    const std::optional<int64_t> size = to_int(item, Numbers::kOrTensors);
    TRIVET_CHECK_TYPE(size, "expected sizes, or one sequence of data, got {}", class_of(item));
    sizes.push_back(*size);
  }
  if (arguments.empty()) sizes.push_back(0);
  ComingCalls coming;
  if (is_tracing()) coming.add("empty", {{"size", nb::tuple(given_sizes)}});
  return empty(sizes, {dtype, options.resolved_device()});
}

void bind_from_data(nb::module_& module) {
  module.def("tensor", make_tensor, nb::arg("data").none(), nb::kw_only(),
             nb::arg("dtype") = nb::none(), nb::arg("device") = nb::none(),
             nb::arg("requires_grad") = false, nb::arg("pin_memory") = false);
  module.def("legacy_tensor", [](const nb::tuple& arguments, nb::handle dtype, nb::handle device) {
    return legacy_tensor(arguments, {required_dtype(dtype), required_device(device)});
  });
  define_tensor_method("tolist", to_list);
}

}  // namespace trivet::python
