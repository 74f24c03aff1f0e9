#include "python/storage.h"

#include "kernel/host.h"
#include "kernel/submit.h"
#include "ops/copy.h"
#include "ops/shared_memory.h"
#include "python/module.h"
#include "python/tensor_object.h"
#include "python/values.h"

namespace trivet::python {
namespace {

struct ExposedMemory {
  explicit ExposedMemory(const Ref<Storage>& storage)
      : exposure(storage), bytes(storage->bytes()) {}

  Exposure exposure;
  int64_t bytes;
};

struct StorageObject {
  Ref<Storage> storage;
};

int get_memory_buffer(PyObject* self, Py_buffer* view, int flags) {
  return guarded_number([&] {
    const auto& memory = nb::cast<const ExposedMemory&>(nb::handle(self));
    return PyBuffer_FillInfo(view, self, memory.exposure.data(), memory.bytes, 0, flags);
  });
}

// Each view has an exposure of its own, which ends when the view is released.
int get_storage_buffer(PyObject* self, Py_buffer* view, int flags) {
  return guarded_number([&] {
    const nb::object memory = expose(nb::cast<const StorageObject&>(nb::handle(self)).storage);
    return PyObject_GetBuffer(memory.ptr(), view, flags);
  });
}

void construct(StorageObject* self, int64_t bytes, nb::handle device) {
  TRIVET_CHECK(bytes >= 0, "a storage's size must not be negative, got {}", bytes);
  const DeviceId resolved = resolve(optional_device(device).value_or(kCpu));
  new (self) StorageObject{Operand::empty({bytes}, DType::kUInt8, resolved).storage};
}

Tensor as_tensor(const StorageObject& self, nb::handle dtype_object) {
  const DType dtype = required_dtype(dtype_object);
  return Tensor(Operand{self.storage, dtype, 0, {self.storage->bytes() / size_of(dtype)}, {1}});
}

Tensor bytes_of(const StorageObject& self) {
  return Tensor(Operand{self.storage, DType::kUInt8, 0, {self.storage->bytes()}, {1}});
}

Operand bytes_at(const StorageObject& self, const nb::slice& slice) {
  const auto [start, stop, step, length] = slice.compute(self.storage->bytes());
  TRIVET_CHECK(step == 1, "a storage's slice must have a step of 1, got {}", step);
  return {self.storage, DType::kUInt8, start, {static_cast<int64_t>(length)}, {1}};
}

Operand byte_at(const StorageObject& self, int64_t index) {
  const int64_t bytes = self.storage->bytes();
  TRIVET_CHECK_INDEX(-bytes <= index && index < bytes,
                     "index {} is out of range for a storage of {} bytes", index, bytes);
  return {self.storage, DType::kUInt8, (index + bytes) % bytes, {}, {}};
}

// A copy, where PyTorch gives a view. Weights that are cut from a mapped file then own their
// memory, so graph mode can defer their calls, and they outlive a change to the file.
StorageObject slice_of(const StorageObject& self, const nb::slice& slice) {
  return {contiguous_copy(bytes_at(self, slice), DType::kUInt8).storage};
}

using StorageHandle = nb::pointer_and_handle<StorageObject>;

nb::object fill_storage(StorageHandle self, int64_t value) {
  fill_(bytes_of(*self.p), value);
  return nb::borrow(self.h);
}

nb::object copy_storage(StorageHandle self, const StorageObject& source, bool /*non_blocking*/) {
  TRIVET_CHECK(source.storage->bytes() == self.p->storage->bytes(),
               "copy_: storages must have the same size, got {} and {} bytes",
               self.p->storage->bytes(), source.storage->bytes());
  copy_(bytes_of(*self.p), bytes_of(source));
  return nb::borrow(self.h);
}

nb::object storage_on(StorageHandle self, DeviceId device) {
  const Ref<Storage> moved = to(bytes_of(*self.p), device).storage();
  return moved == self.p->storage ? nb::borrow(self.h) : nb::cast(StorageObject{moved});
}

nb::object share_storage(StorageHandle self) {
  move_to_shared_memory(bytes_of(*self.p));
  return nb::borrow(self.h);
}

nb::object from_file(const nb::args& positional, const nb::kwargs& keywords) {
  return import_module("trivet.storage").attr("_map_file")(*positional, **keywords);
}

uintptr_t address_of(const Ref<Storage>& storage, int64_t offset) {
  if (storage->device().is_meta() || storage->bytes() == 0) return 0;
  return reinterpret_cast<uintptr_t>(escape(storage)) + offset;
}

}  // namespace

nb::object expose(const Ref<Storage>& storage) {
  TRIVET_CHECK_TYPE(storage->device().is_cpu(), "only CPU memory can be shared, got {}",
                    storage->device());
  return nb::cast(new ExposedMemory(storage), nb::rv_policy::take_ownership);
}

Operand borrow_elements(void* first, DType dtype, IntList sizes, IntList strides,
                        Ref<RefCounted> owner) {
  Operand elements{nullptr, dtype, 0, sizes, strides};
  const auto [lowest, end] =
      elements.numel() > 0 ? elements.extent() : std::pair<int64_t, int64_t>();
  elements.offset = -lowest;
  elements.storage = Ref<Storage>::make(static_cast<std::byte*>(first) + lowest * size_of(dtype),
                                        (end - lowest) * size_of(dtype), std::move(owner));
  return elements;
}

void bind_storage(nb::module_& module) {
  static const std::array<PyType_Slot, 2> kMemorySlots{slot(Py_bf_getbuffer, get_memory_buffer)};
  static const std::array<PyType_Slot, 2> kStorageSlots{slot(Py_bf_getbuffer, get_storage_buffer)};
  const nb::class_<ExposedMemory> exposed(module, "ExposedMemory",
                                          nb::type_slots(kMemorySlots.data()));

  using Self = const StorageObject&;
  const auto bytes = +[](Self self) { return self.storage->bytes(); };
  nb::class_<StorageObject>(module, "UntypedStorage", nb::type_slots(kStorageSlots.data()))
      .def("__init__", construct, nb::arg("size") = 0, nb::kw_only(),
           nb::arg("device") = nb::none())
      .def("nbytes", bytes)
      .def("size", bytes)
      .def("__len__", bytes)
      .def("__getitem__", slice_of)
      .def("__getitem__",
           [](Self self, int64_t at) { return read_scalar(byte_at(self, at)).to_int(); })
      .def("__setitem__",
           [](Self self, int64_t at, int64_t value) { fill_(Tensor(byte_at(self, at)), value); })
      .def("__setitem__", [](Self self, const nb::slice& at,
                             int64_t value) { fill_(Tensor(bytes_at(self, at)), value); })
      .def("fill_", fill_storage)
      .def("copy_", copy_storage, nb::arg("source"), nb::arg("non_blocking") = false)
      .def("clone", [](Self self) { return StorageObject{clone(bytes_of(self)).storage()}; })
      .def("tolist", [](Self self) { return wrap(bytes_of(self)).attr("tolist")(); })
      .def("cpu", [](StorageHandle self) { return storage_on(self, kCpu); })
      .def(
          "to",
          [](StorageHandle self, nb::handle device, bool /*non_blocking*/) {
            return storage_on(self, required_device(device));
          },
          nb::kw_only(), nb::arg("device"), nb::arg("non_blocking") = false)
      .def("is_shared", [](Self self) { return is_shared(bytes_of(self)); })
      .def("share_memory_", share_storage)
      .def_static("from_file", from_file)
      .def("element_size", [](Self /*self*/) { return 1; })
      .def("untyped", [](nb::handle self) { return nb::borrow(self); })
      .def("data_ptr", [](Self self) { return address_of(self.storage, 0); })
      .def("_as_tensor", as_tensor)
      .def_prop_ro("device", [](Self self) { return to_python(self.storage->device()); })
      .def_prop_ro("_cdata",
                   [](Self self) { return reinterpret_cast<uintptr_t>(self.storage.get()); })
      .attr("__module__") = "trivet";

  define_tensor_method("untyped_storage",
                       [](const Tensor& self) { return StorageObject{self.storage()}; });
  define_tensor_method("data_ptr", [](const Tensor& self) {
    return self.numel() > 0 ? address_of(self.storage(), self.offset() * size_of(self.dtype())) : 0;
  });
}

}  // namespace trivet::python
