#include "devices/ascend/cann.h"

#include <dlfcn.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "kernel/versions.h"

namespace trivet::ascend {
namespace {

constexpr int kOldestRelease = 8;
constexpr const char* kDefaultHome = "/usr/local/Ascend/ascend-toolkit/latest";

struct Libraries {
  std::vector<void*> handles;  // never closed: CANN does not survive that
  bool owns_runtime = false;   // unless another framework in this process came first
  bool owns_operators = false;
  std::string release;  // as the loaded library reports it
  std::string failure;  // for good, since CANN cannot start again once it is finalized
};

Libraries& libraries() {
  static auto* const kLibraries = new Libraries;
  return *kLibraries;
}

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

[[noreturn]] void fail_to_start(const std::string& reason) {
  const OpScope no_op(nullptr);
  fail(ErrorKind::kRuntime,
       "the device 'npu' is not available: {}. Without a card, `trivet run --simulate Ascend910B4` "
       "simulates one, and `trivet run --device cpu` runs the program on the CPU",
       reason);
}

std::string cann_home() {
  for (const char* name : {"ASCEND_HOME_PATH", "ASCEND_TOOLKIT_HOME"}) {
    if (std::string home = variable(name); !home.empty()) return home;
  }
  return kDefaultHome;
}

// From a file of the installer's, with lines of "key=value". Empty if either is missing.
std::string recorded(const std::string& path, std::string_view key) {
  const std::string start = fmt::format("{}=", key);
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with(start)) return line.substr(start.size());
  }
  return "";
}

std::string installed_release(const std::string& home) {
  utsname system{};
  uname(&system);
  return recorded(
      fmt::format("{}/{}-linux/ascend_toolkit_install.info", home, std::string(system.machine)),
      "version");
}

std::string installed_driver() {
  const std::string root = recorded("/etc/ascend_install.info", "Driver_Install_Path_Param");
  return recorded((root.empty() ? "/usr/local/Ascend" : root) + "/driver/version.info", "Version");
}

// As the loaded library reports it, or empty.
std::string loaded_release() {
  aclCANNPackageVersion release{};
  const bool is_known = find_symbol("aclsysGetCANNVersion") != nullptr &&
                        TRIVET_CANN(aclsysGetCANNVersion)(ACL_PKG_NAME_CANN, &release) == 0;
  return is_known ? std::string(release.version) : "";
}

// A release that does not tell its number gets the benefit of the doubt.
void check_release(const std::string& release) {
  const long major = std::strtol(release.c_str(), nullptr, 10);
  if (major == 0 || major >= kOldestRelease) return;
  fail_to_start(
      fmt::format("CANN {} is too old. Install CANN {}.0 or later, and source its set_env.sh",
                  release, kOldestRelease));
}

std::vector<void*> load_simulator() {
  Dl_info self{};
  dladdr(&kOldestRelease, &self);
  const std::string_view own_path = self.dli_fname;
  const std::string path =
      fmt::format("{}libtrivet_npu_simulator.so", own_path.substr(0, own_path.rfind('/') + 1));
  void* handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  TRIVET_CHECK(handle != nullptr, "cannot load the Ascend simulator: {}", dlerror());
  return {handle};
}

std::vector<void*> load_cann() {
  const std::string home = cann_home();
  check_release(installed_release(home));
  std::vector<void*> handles;
  for (const char* name : {"libascendcl.so", "libnnopbase.so", "libopapi.so"}) {
    const std::string path = fmt::format("{}/lib64/{}", home, name);
    void* handle = dlopen(access(path.c_str(), F_OK) == 0 ? path.c_str() : name, RTLD_LAZY);
    if (handle == nullptr) {
      fail_to_start(fmt::format(
          "cannot load CANN from {} ({}). Install the toolkit and the kernels of CANN {}.0 or "
          "later, and source its set_env.sh, which sets ASCEND_HOME_PATH and LD_LIBRARY_PATH",
          home, dlerror(), kOldestRelease));
    }
    handles.push_back(handle);
  }
  return handles;
}

// Whether it is for us to finalize what this call has initialized.
bool initialized(const char* function, aclError status) {
  if (status == ACL_ERROR_REPEAT_INITIALIZE) return false;
  if (status != ACL_SUCCESS) fail_to_start(describe_failure(function, status));
  return true;
}

int count_cards() {
  uint32_t count = 0;
  const aclError status = TRIVET_CANN(aclrtGetDeviceCount)(&count);
  if (status == ACL_SUCCESS && count > 0) return static_cast<int>(count);
  fail_to_start(fmt::format(
      "CANN finds no card{}. Check ASCEND_RT_VISIBLE_DEVICES, and the driver with `npu-smi info`",
      status == ACL_SUCCESS ? "" : " (" + describe_failure("aclrtGetDeviceCount", status) + ")"));
}

}  // namespace

bool is_simulated() {
  static const bool kIsSimulated = !variable("TRIVET_SIMULATE").empty();
  return kIsSimulated;
}

int start_cann() {
  Libraries& state = libraries();
  if (!state.failure.empty()) throw Error(ErrorKind::kRuntime, state.failure);
  state.handles = is_simulated() ? load_simulator() : load_cann();
  try {
    state.owns_runtime = initialized("aclInit", TRIVET_CANN(aclInit)(nullptr));
    state.release = loaded_release();
    check_release(state.release);
    state.owns_operators = initialized("aclnnInit", TRIVET_CANN(aclnnInit)(nullptr));
    return count_cards();
  } catch (const Error& error) {
    state.failure = error.what();
    finalize_operators();
    finalize_runtime();
    throw;
  }
}

void finalize_operators() noexcept {
  if (libraries().owns_operators) TRIVET_CANN(aclnnFinalize)();
}

void finalize_runtime() noexcept {
  if (libraries().owns_runtime) TRIVET_CANN(aclFinalize)();
}

// Functions have moved among the libraries from release to release.
void* find_symbol(const char* name) {
  for (void* handle : libraries().handles) {
    if (void* symbol = dlsym(handle, name)) return symbol;
  }
  return nullptr;
}

void* required_symbol(const char* name) {
  void* symbol = find_symbol(name);
  TRIVET_CHECK(symbol != nullptr, "this CANN lacks {}. Install CANN {}.0 or later", name,
               kOldestRelease);
  return symbol;
}

std::string describe_failure(const char* function, aclError status) {
  const char* recent = TRIVET_CANN(aclGetRecentErrMsg)();
  std::string_view message = recent != nullptr ? recent : "";
  message = message.substr(0, message.find_last_not_of(" .\r\n") + 1);
  return fmt::format("{} failed with error {}{}{}", function, status, message.empty() ? "" : ": ",
                     message);
}

void check(const char* function, aclError status) {
  if (status == ACL_SUCCESS) return;
  fail(status == ACL_ERROR_RT_MEMORY_ALLOCATION ? ErrorKind::kOutOfMemory : ErrorKind::kRuntime,
       "{}", describe_failure(function, status));
}

}  // namespace trivet::ascend

void trivet::trivet_list_versions(std::vector<Version>& versions) {
  using namespace ascend;
  const auto add = [&](const char* component, const std::string& number) {
    if (!number.empty()) versions.push_back({component, number});
  };
  const std::string& release = libraries().release;
  if (is_simulated()) return add("simulated CANN", release);
  add("CANN", release.empty() ? installed_release(cann_home()) : release);
  add("driver", installed_driver());
}
