#include "devices/opencl/loader.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>

#include "base/error.h"

namespace trivet::opencl {
namespace {

constexpr const char* kUnavailable = "the device 'opencl' is not available";
constexpr const char* kRemedy =
    "Install the OpenCL driver of your GPU, or PoCL (Debian's pocl-opencl-icd) to use the processor";
constexpr int kSmallestGroup = 16;

void* loader() {
  static void* const kLibrary = [] {
    void* library = dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_LOCAL);
    TRIVET_CHECK(library != nullptr, "{}: {}. {}", kUnavailable, dlerror(), kRemedy);
    return library;
  }();
  return kLibrary;
}

// The loader reports an empty list as an error.
template <class Item, class Query>
std::vector<Item> listed(const Query& query) {
  cl_uint count = 0;
  if (query(0, nullptr, &count) != CL_SUCCESS) return {};
  std::vector<Item> items(count);
  if (count > 0 && query(count, items.data(), nullptr) != CL_SUCCESS) return {};
  return items;
}

// Null if it lacks nothing.
const char* what_it_lacks(cl_device_id device) {
  const std::string language = device_text(device, CL_DEVICE_OPENCL_C_VERSION);
  if (language.starts_with("OpenCL C 1.0") || language.starts_with("OpenCL C 1.1")) {
    return "OpenCL C 1.2";
  }
  if (device_number(device, CL_DEVICE_AVAILABLE) == 0) return "a free processor";
  if (device_number(device, CL_DEVICE_COMPILER_AVAILABLE) == 0) return "a compiler";
  if (device_number(device, CL_DEVICE_ENDIAN_LITTLE) == 0) return "little-endian memory";
  if (device_number(device, CL_DEVICE_MAX_WORK_GROUP_SIZE) < kSmallestGroup) {
    return "work-groups of 16 threads";
  }
  const bool has_int64 =
      device_text(device, CL_DEVICE_PROFILE) == "FULL_PROFILE" ||
      device_text(device, CL_DEVICE_EXTENSIONS).find("cles_khr_int64") != std::string::npos;
  return has_int64 ? nullptr : "64-bit integers";
}

const char* meaning_of(cl_int status) {
  switch (status) {
    case CL_DEVICE_NOT_AVAILABLE: return " (the device is not available)";
    case CL_MEM_OBJECT_ALLOCATION_FAILURE: return " (the device is out of memory)";
    case CL_OUT_OF_HOST_MEMORY: return " (the host is out of memory)";
    case CL_OUT_OF_RESOURCES: return " (the device is out of resources, or has had a fault)";
    case CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST: return " (an earlier kernel failed)";
    default: return "";
  }
}

}  // namespace

std::vector<cl_device_id> find_devices() {
  const auto platforms = listed<cl_platform_id>(TRIVET_CL(clGetPlatformIDs));
  TRIVET_CHECK(!platforms.empty(), "{}: the loader finds no driver. {}", kUnavailable, kRemedy);
  std::vector<cl_device_id> usable;
  std::string reason = "no driver finds a device";
  for (cl_platform_id platform : platforms) {
    const auto query = [&](cl_uint room, cl_device_id* devices, cl_uint* count) {
      return TRIVET_CL(clGetDeviceIDs)(platform, CL_DEVICE_TYPE_ALL, room, devices, count);
    };
    for (cl_device_id device : listed<cl_device_id>(query)) {
      if (const char* lack = what_it_lacks(device)) {
        reason = fmt::format("{} lacks {}", device_text(device, CL_DEVICE_NAME), lack);
      } else {
        usable.push_back(device);
      }
    }
  }
  TRIVET_CHECK(!usable.empty(), "{}: {}. {}", kUnavailable, reason, kRemedy);
  std::ranges::stable_partition(usable, [](cl_device_id device) {
    return (device_number(device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU) != 0;
  });
  return usable;
}

bool is_turned_off(std::string_view feature) {
  const char* list = std::getenv("TRIVET_OPENCL_WITHOUT");
  return list != nullptr && std::string_view(list).find(feature) != std::string_view::npos;
}

void* required_symbol(const char* name) {
  void* symbol = dlsym(loader(), name);
  TRIVET_CHECK(symbol != nullptr, "{}: the loader is older than OpenCL 1.2, and lacks {}",
               kUnavailable, name);
  return symbol;
}

void check(const char* function, cl_int status) {
  if (status == CL_SUCCESS) return;
  const bool is_full =
      status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_HOST_MEMORY;
  fail(is_full ? ErrorKind::kOutOfMemory : ErrorKind::kRuntime, "{} failed with error {}{}",
       function, status, meaning_of(status));
}

std::string device_text(cl_device_id device, cl_device_info what) {
  size_t size = 0;
  TRIVET_CL(clGetDeviceInfo)(device, what, 0, nullptr, &size);
  std::string text(size, '\0');
  TRIVET_CL(clGetDeviceInfo)(device, what, size, text.data(), nullptr);
  return text.substr(0, text.find('\0'));
}

// A narrower property fills the low bytes.
cl_ulong device_number(cl_device_id device, cl_device_info what) {
  cl_ulong number = 0;
  TRIVET_CL(clGetDeviceInfo)(device, what, sizeof number, &number, nullptr);
  return number;
}

}  // namespace trivet::opencl
