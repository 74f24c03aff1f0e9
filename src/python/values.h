#pragma once

// The small values that ops take: dtypes, devices, layouts, memory formats and generators.
// Each `to_...` is empty for an object of another type.

#include <optional>

#include "base/dtype.h"
#include "base/shape.h"
#include "python/interpreter.h"
#include "tensor/device_id.h"
#include "tensor/generator.h"

namespace trivet::python {

// Python's bool, int, float and complex count as dtypes.
std::optional<DType> to_dtype(nb::handle object);
// A name or an accelerator's index counts as a device. Throws if it is malformed.
std::optional<DeviceId> to_device(nb::handle object);
std::optional<MemoryFormat> to_memory_format(nb::handle object);
Ref<Generator> to_generator(nb::handle object);
bool is_strided_layout(nb::handle object);

// These throw TypeError for an object of another type, and the optional ones take None.
DType required_dtype(nb::handle object);
DeviceId required_device(nb::handle object);
std::optional<DType> optional_dtype(nb::handle object);
std::optional<DeviceId> optional_device(nb::handle object);

nb::object to_python(DType dtype);
nb::object to_python(DeviceId device);
nb::object to_python(MemoryFormat format);
nb::object to_python(Ref<Generator> generator);

}  // namespace trivet::python
