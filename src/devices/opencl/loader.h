#pragma once

// Opens the system's OpenCL loader, and calls into it.

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <string>
#include <string_view>
#include <vector>

namespace trivet::opencl {

// Those that Trivet can use, GPUs first. Throws, with the remedy, if there is none.
std::vector<cl_device_id> find_devices();

// Whether TRIVET_OPENCL_WITHOUT lists it.
bool is_turned_off(std::string_view feature);

void* required_symbol(const char* name);
// Throws unless the status is a success.
void check(const char* function, cl_int status);

std::string device_text(cl_device_id device, cl_device_info what);
// Zero if the device does not know the property.
cl_ulong device_number(cl_device_id device, cl_device_info what);

}  // namespace trivet::opencl

// A function of CL/cl.h, looked up once.
#define TRIVET_CL(name)                                                              \
  [] {                                                                               \
    static const auto kFunction =                                                    \
        reinterpret_cast<decltype(&name)>(::trivet::opencl::required_symbol(#name)); \
    return kFunction;                                                                \
  }()
// Calls it, and throws if it fails.
#define TRIVET_CL_CHECK(name, ...) ::trivet::opencl::check(#name, TRIVET_CL(name)(__VA_ARGS__))
// The same for a function that returns an object, and its status through its last parameter.
#define TRIVET_CL_CREATE(name, ...)                          \
  [&] {                                                      \
    cl_int status = CL_SUCCESS;                              \
    const auto made = TRIVET_CL(name)(__VA_ARGS__, &status); \
    ::trivet::opencl::check(#name, status);                  \
    return made;                                             \
  }()
