#include "python/values.h"

#include <array>

#include "kernel/host.h"
#include "python/module.h"
#include "python/numbers.h"
#include "python/tensor_object.h"

namespace trivet::python {
namespace {

// A value with one Python object, which is an attribute of `trivet` under `name`.
template <class Value>
struct Constant {
  Value value;
  const char* name;

  static inline nb::handle type;
  static inline std::vector<nb::handle> objects;  // in the order of the enumeration

  static std::optional<Value> from(nb::handle object) {
    if (!PyObject_TypeCheck(object.ptr(), reinterpret_cast<PyTypeObject*>(type.ptr()))) {
      return std::nullopt;
    }
    if (!nb::inst_ready(object)) {
      // Python names the dtypes and layouts that Trivet lacks with objects that hold no value.
      TRIVET_CHECK_IMPLEMENTED(!nb::hasattr(object, "_absence"), "{}",
                               nb::str(object.attr("_absence")).c_str());
      fail(ErrorKind::kType, "this {} was never initialized", class_of(object));
    }
    return nb::inst_ptr<Constant>(object)->value;
  }
  static nb::object to_python(Value value) {
    return nb::borrow(objects[static_cast<size_t>(value)]);
  }

  static nb::class_<Constant> bind(nb::module_& module, const char* class_name,
                                   List<const char*> names) {
    nb::class_<Constant> binding(module, class_name);
    binding.attr("__module__") = "trivet";
    // Programs print these, and compare the text.
    binding
        .def("__repr__", [](const Constant& self) { return nb::str("torch.{}").format(self.name); })
        .def("__reduce__", [](const Constant& self) { return self.name; });
    type = binding;
    for (const char* name : names) {
      objects.push_back(nb::cast(Constant{static_cast<Value>(objects.size()), name}).release());
      module.attr(name) = objects.back();
    }
    return binding;
  }
};

enum class Layout : uint8_t { kStrided };

struct DeviceObject {
  DeviceId id;
};
struct GeneratorObject {
  Ref<Generator> generator;
};

void bind_dtype(nb::module_& module) {
  using Self = const Constant<DType>&;
  std::vector<const char*> names;
  names.reserve(kDTypeCount);
  for (const DTypeInfo& dtype : kDTypeInfo) names.push_back(dtype.name);
  Constant<DType>::bind(module, "dtype", names)
      // For a subclass that gives the same dtypes other names, as MindSpore's does.
      .def(nb::init<Self>())
      .def_prop_ro("is_floating_point", [](Self self) { return is_floating(self.value); })
      .def_prop_ro("is_complex", [](Self self) { return is_complex(self.value); })
      .def_prop_ro("is_signed", [](Self self) { return info(self.value).is_signed; })
      .def_prop_ro("itemsize", [](Self self) { return size_of(self.value); })
      .def("to_real", [](Self self) { return to_python(real_dtype(self.value)); })
      .def("to_complex", [](Self self) { return to_python(complex_dtype(self.value)); });
}

DeviceId with_index(DeviceId device, int64_t index) {
  TRIVET_CHECK(index >= 0 && index <= INT8_MAX, "a device's index must be from 0 to {}, got {}",
               INT8_MAX, index);
  return {device.type, static_cast<int8_t>(index)};
}

void construct_device(DeviceObject* self, nb::handle type, nb::handle index) {
  DeviceId id = required_device(type);
  if (!index.is_none()) {
    const std::optional<int64_t> number = to_int(index, Numbers::kOrTensors);
    TRIVET_CHECK_TYPE(number, "a device's index must be an int, got {}", class_of(index));
    TRIVET_CHECK(id.index < 0, "the index is given twice: '{}' and {}", id, *number);
    id = with_index(id, *number);
  }
  new (self) DeviceObject{id};
}

nb::object device_repr(const DeviceObject& self) {
  const char* type = name_of(self.id.type);
  if (self.id.index < 0) return nb::str("device(type='{}')").format(type);
  return nb::str("device(type='{}', index={})").format(type, int{self.id.index});
}

void bind_device(nb::module_& module) {
  using Self = const DeviceObject&;
  static thread_local std::vector<DeviceId> outer_defaults;
  nb::class_<DeviceObject>(module, "device", nb::is_final())
      .def("__init__", construct_device, nb::arg("type"), nb::arg("index") = nb::none())
      .def_prop_ro("type", [](Self self) { return name_of(self.id.type); })
      .def_prop_ro("index",
                   [](Self self) -> nb::object {
                     if (self.id.index < 0) return nb::none();
                     return nb::int_(int{self.id.index});
                   })
      .def("__repr__", device_repr)
      .def("__str__", [](Self self) { return nb::str(to_string(self.id).c_str()); })
      .def(
          "__eq__", [](Self a, Self b) { return a.id == b.id; }, nb::is_operator())
      .def("__hash__",
           [](Self self) { return static_cast<int>(self.id.type) * 256 + self.id.index; })
      .def("__reduce__",
           [](nb::handle self) {
             return nb::make_tuple(self.type(), nb::make_tuple(nb::str(self)));
           })
      .def("__enter__",
           [](Self self) {
             outer_defaults.push_back(default_device());
             set_default_device(self.id);
             return self;
           })
      .def("__exit__",
           [](Self /*self*/, const nb::args& /*exception*/) {
             TRIVET_CHECK(!outer_defaults.empty(), "this device was not entered");
             set_default_device(outer_defaults.back());
             outer_defaults.pop_back();
           })
      .attr("__module__") = "trivet";
}

void construct_generator(GeneratorObject* self, nb::handle device) {
  const DeviceId resolved = resolve(optional_device(device).value_or(kCpu));
  TRIVET_CHECK(resolved.is_cpu(), "a generator must be on the CPU, got '{}'", resolved);
  new (self) GeneratorObject{Ref<Generator>::make()};
}

nb::object seed_generator(nb::pointer_and_handle<GeneratorObject> self, nb::handle seed) {
  const std::optional<Scalar> number = to_scalar(seed, Numbers::kOrTensors);
  TRIVET_CHECK(number && !number->is_inexact(), "manual_seed: the seed must be an int, got {}",
               class_of(seed));
  self.p->generator->manual_seed(static_cast<uint64_t>(number->to_int()));
  return nb::borrow(self.h);
}

Tensor generator_state(const GeneratorObject& self) {
  const std::vector<uint8_t> bytes = self.generator->state();
  Tensor state = Tensor::empty({std::ssize(bytes)}, DType::kUInt8, kCpu);
  write_elements(bytes.data(), state.operand());
  return state;
}

nb::object restore_generator(nb::pointer_and_handle<GeneratorObject> self, const Tensor& state) {
  TRIVET_CHECK_TYPE(state.dtype() == DType::kUInt8, "set_state: the state must be uint8, got {}",
                    state.dtype());
  std::vector<uint8_t> bytes(state.numel());
  read_elements(state.operand(), bytes.data());
  self.p->generator->set_state(bytes);
  return nb::borrow(self.h);
}

void bind_generator(nb::module_& module) {
  using Self = const GeneratorObject&;
  nb::class_<GeneratorObject>(module, "Generator")
      .def("__init__", construct_generator, nb::arg("device") = nb::none())
      .def_prop_ro("device", [](Self /*self*/) { return to_python(kCpu); })
      .def("manual_seed", seed_generator, nb::arg("seed"))
      .def("seed",
           [](nb::handle self) {
             const nb::object source = import_module("random").attr("SystemRandom")();
             nb::object seed = source.attr("getrandbits")(64);
             self.attr("manual_seed")(seed);
             return seed;
           })
      .def("initial_seed", [](Self self) { return self.generator->initial_seed(); })
      .def("get_state", generator_state)
      .def("set_state", restore_generator, nb::arg("new_state"))
      // A pickle holds the seed, an offset and the state, as PyTorch's does.
      .def("__setstate__",
           [](nb::handle self, nb::handle state) { self.attr("set_state")(state[2]); })
      .def("__reduce__",
           [](nb::handle self) {
             const nb::tuple state =
                 nb::make_tuple(self.attr("initial_seed")(), nb::none(), self.attr("get_state")());
             return nb::make_tuple(self.type(), nb::tuple(), state);
           })
      .attr("__module__") = "trivet";
  module.attr("default_generator") = to_python(default_generator());
}

}  // namespace

std::optional<DType> to_dtype(nb::handle object) {
  if (object.is(as_handle(&PyBool_Type))) return DType::kBool;
  if (object.is(as_handle(&PyLong_Type))) return DType::kInt64;
  if (object.is(as_handle(&PyFloat_Type))) return DType::kFloat64;
  if (object.is(as_handle(&PyComplex_Type))) return DType::kComplex128;
  return Constant<DType>::from(object);
}

std::optional<DeviceId> to_device(nb::handle object) {
  if (const DeviceObject* device = nullptr; nb::try_cast(object, device) && device != nullptr) {
    return device->id;
  }
  if (const auto name = to_text(object)) return DeviceId::parse(*name);
  if (const auto index = to_int(object, Numbers::kOnly)) {
    return with_index({DeviceType::kCuda}, *index);
  }
  return std::nullopt;
}

std::optional<MemoryFormat> to_memory_format(nb::handle object) {
  return Constant<MemoryFormat>::from(object);
}

Ref<Generator> to_generator(nb::handle object) {
  const GeneratorObject* found = nullptr;
  return nb::try_cast(object, found) && found != nullptr ? found->generator : nullptr;
}

bool is_strided_layout(nb::handle object) { return Constant<Layout>::from(object).has_value(); }

DType required_dtype(nb::handle object) {
  const std::optional<DType> dtype = to_dtype(object);
  TRIVET_CHECK_TYPE(dtype, "dtype must be a torch.dtype, got {}", class_of(object));
  return *dtype;
}

DeviceId required_device(nb::handle object) {
  const std::optional<DeviceId> device = to_device(object);
  TRIVET_CHECK_TYPE(device, "device must be a torch.device, a str or an int, got {}",
                    class_of(object));
  return *device;
}

std::optional<DType> optional_dtype(nb::handle object) {
  return object.is_none() ? std::nullopt : std::optional(required_dtype(object));
}

std::optional<DeviceId> optional_device(nb::handle object) {
  return object.is_none() ? std::nullopt : std::optional(required_device(object));
}

nb::object to_python(DType dtype) { return Constant<DType>::to_python(dtype); }
nb::object to_python(DeviceId device) { return nb::cast(DeviceObject{device}); }
nb::object to_python(MemoryFormat format) { return Constant<MemoryFormat>::to_python(format); }
nb::object to_python(Ref<Generator> generator) {
  return nb::cast(GeneratorObject{std::move(generator)});
}

void bind_values(nb::module_& module) {
  bind_dtype(module);
  Constant<Layout>::bind(module, "layout", {"strided"});
  Constant<MemoryFormat>::bind(
      module, "memory_format",
      {"contiguous_format", "preserve_format", "channels_last", "channels_last_3d"});
  bind_device(module);
  bind_generator(module);
}

}  // namespace trivet::python
