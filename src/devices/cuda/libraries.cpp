#include "devices/cuda/libraries.h"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <mutex>
#include <vector>

#include "base/error.h"
#include "kernel/versions.h"

namespace trivet::cuda {
namespace {

constexpr int kOldestRelease = 12;
constexpr int kNewestRelease = 13;
// The newest release compiles for no GPU below this compute capability.
constexpr int kTuring = 75;

struct Libraries {
  std::array<void*, 4> handles{};  // never closed, since each leaves exit handlers behind
  std::string python_path;
  std::once_flag toolkit_is_loaded;
  bool driver_has_started = false;
};

Libraries& libraries() {
  static auto* const kLibraries = new Libraries;
  return *kLibraries;
}

void*& handle_of(Library library) { return libraries().handles[static_cast<int>(library)]; }

[[noreturn]] void fail_to_start(const std::string& reason) {
  const OpScope no_op(nullptr);
  fail(
      ErrorKind::kRuntime,
      "the device 'cuda' is not available: {}. `trivet run --device cpu` runs the program on the CPU",
      reason);
}

std::vector<std::string> split_folders(std::string_view list) {
  std::vector<std::string> folders;
  for (size_t start = 0; start < list.size();) {
    const size_t end = std::min(list.find(':', start), list.size());
    if (end > start) folders.emplace_back(list.substr(start, end - start));
    start = end + 1;
  }
  return folders;
}

// In the order of preference. The empty one stands for the system's own search.
std::vector<std::string> folders_for(Library library, const char* package, int release) {
  std::vector<std::string> folders = split_folders(variable("TRIVET_CUDA_FOLDERS"));
  if (!folders.empty()) return folders;
  if (library == Library::kDriver) return {""};
  for (const std::string& root : split_folders(libraries().python_path)) {
    folders.push_back(fmt::format("{}/nvidia/cu{}/lib", root, release));
    folders.push_back(fmt::format("{}/nvidia/{}/lib", root, package));
  }
  for (const char* home : {"CUDA_HOME", "CUDA_PATH"}) {
    if (!variable(home).empty()) folders.push_back(fmt::format("{}/lib64", variable(home)));
  }
  if (const std::string_view conda = variable("CONDA_PREFIX"); !conda.empty()) {
    folders.push_back(fmt::format("{}/lib", conda));
  }
  folders.emplace_back();
  folders.emplace_back("/usr/local/cuda/lib64");
  return folders;
}

bool load(Library library, const std::string& file, const char* package = "", int release = 0) {
  void*& handle = handle_of(library);
  for (const std::string& folder : folders_for(library, package, release)) {
    if (handle != nullptr) break;
    const std::string path = folder.empty() ? file : fmt::format("{}/{}", folder, file);
    handle = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
  }
  return handle != nullptr;
}

// NVRTC opens this by its bare name, which the system finds only if it has been loaded already.
void load_nvrtc_builtins() {
  Dl_info nvrtc{};
  dladdr(required_symbol("nvrtcVersion"), &nvrtc);
  const std::string_view path = nvrtc.dli_fname;
  const std::string builtins =
      fmt::format("{}libnvrtc-builtins.so.{}", path.substr(0, path.rfind('/') + 1),
                  version_of(Library::kNvrtc));
  dlopen(builtins.c_str(), RTLD_LAZY | RTLD_LOCAL);
}

int driver_version() {
  int version = 0;
  TRIVET_CUDA_CHECK(cuDriverGetVersion, &version);
  return version;
}

int capability_of(CUdevice device) {
  int major = 0;
  int minor = 0;
  TRIVET_CUDA_CHECK(cuDeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
                    device);
  TRIVET_CUDA_CHECK(cuDeviceGetAttribute, &minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
                    device);
  return 10 * major + minor;
}

bool has_gpu_before_turing() {
  int count = 0;
  TRIVET_CUDA_CHECK(cuDeviceGetCount, &count);
  for (int index = 0; index < count; ++index) {
    CUdevice device = 0;
    TRIVET_CUDA_CHECK(cuDeviceGet, &device, index);
    if (capability_of(device) < kTuring) return true;
  }
  return false;
}

// In the order of preference. A driver runs the libraries of its own release and of earlier ones.
std::vector<int> usable_releases() {
  std::vector<int> releases;
  for (int release = std::min(driver_version() / 1000, kNewestRelease); release >= kOldestRelease;
       --release) {
    releases.push_back(release);
  }
  if (has_gpu_before_turing()) std::ranges::reverse(releases);
  return releases;
}

std::string describe(CUresult status) {
  const char* name = nullptr;
  const char* text = nullptr;
  TRIVET_CUDA(cuGetErrorName)(status, &name);
  TRIVET_CUDA(cuGetErrorString)(status, &text);
  if (name == nullptr || text == nullptr) return fmt::format("error {}", static_cast<int>(status));
  return fmt::format("{} ({})", text, name);
}

// After one of these, the driver fails every call until the process ends.
bool is_lasting(CUresult status) {
  static constexpr std::array kLasting{CUDA_ERROR_ILLEGAL_ADDRESS,
                                       CUDA_ERROR_LAUNCH_TIMEOUT,
                                       CUDA_ERROR_ASSERT,
                                       CUDA_ERROR_HARDWARE_STACK_ERROR,
                                       CUDA_ERROR_ILLEGAL_INSTRUCTION,
                                       CUDA_ERROR_MISALIGNED_ADDRESS,
                                       CUDA_ERROR_INVALID_ADDRESS_SPACE,
                                       CUDA_ERROR_INVALID_PC,
                                       CUDA_ERROR_LAUNCH_FAILED};
  return std::ranges::count(kLasting, status) > 0;
}

ErrorKind kind_of_error(bool is_out_of_memory) {
  return is_out_of_memory ? ErrorKind::kOutOfMemory : ErrorKind::kRuntime;
}

}  // namespace

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

int start_driver() {
  if (!load(Library::kDriver, "libcuda.so.1")) {
    fail_to_start(
        fmt::format("cannot load NVIDIA's driver ({}). If this machine has a GPU, "
                    "install the driver, and give a container `--gpus all`",
                    dlerror()));
  }
  const CUresult status = TRIVET_CUDA(cuInit)(0);
  if (status != CUDA_SUCCESS && status != CUDA_ERROR_NO_DEVICE) {
    fail_to_start(
        fmt::format("the driver does not start: {}. Check it with `nvidia-smi`", describe(status)));
  }
  if (driver_version() < 1000 * kOldestRelease) {
    fail_to_start(fmt::format("the driver is for CUDA {}. Install one for CUDA {}.0 or later",
                              version_of(Library::kDriver), kOldestRelease));
  }
  int count = 0;
  if (status == CUDA_SUCCESS) TRIVET_CUDA_CHECK(cuDeviceGetCount, &count);
  if (count == 0) {
    fail_to_start("the driver finds no GPU. Check CUDA_VISIBLE_DEVICES, and `nvidia-smi`");
  }
  libraries().driver_has_started = true;
  return count;
}

void set_python_path(std::string_view folders) { libraries().python_path = folders; }

void load_toolkit() {
  std::call_once(libraries().toolkit_is_loaded, [] {
    const std::vector<int> releases = usable_releases();
    for (const int release : releases) {
      load(Library::kNvrtc, fmt::format("libnvrtc.so.{}", release), "cuda_nvrtc", release);
      load(Library::kCublas, fmt::format("libcublas.so.{}", release), "cublas", release);
    }
    if (is_loaded(Library::kNvrtc)) load_nvrtc_builtins();
    load(Library::kCudnn, "libcudnn.so.9", "cudnn", releases[0]);  // last, as it needs both
  });
  if (is_loaded(Library::kNvrtc)) return;
  fail_to_start(
      fmt::format("cannot load NVRTC, which compiles the kernels. Install the CUDA toolkit, or {}",
                  install_command(usable_releases()[0])));
}

std::string install_command(int release) {
  return fmt::format(R"(`pip install "cuda-toolkit[nvrtc,cublas]=={0}.*" nvidia-cudnn-cu{0}`)",
                     release);
}

bool is_loaded(Library library) { return handle_of(library) != nullptr; }

std::string version_of(Library library) {
  if (!is_loaded(library)) return "";
  std::array<int, 3> parts{};
  switch (library) {
    case Library::kDriver:
      return fmt::format("{}.{}", driver_version() / 1000, driver_version() % 1000 / 10);
    case Library::kNvrtc:
      TRIVET_CUDA(nvrtcVersion)(parts.data(), &parts[1]);
      return fmt::format("{}.{}", parts[0], parts[1]);
    case Library::kCublas:
    case Library::kCudnn:
      for (const libraryPropertyType part : {MAJOR_VERSION, MINOR_VERSION, PATCH_LEVEL}) {
        if (library == Library::kCublas) TRIVET_CUDA(cublasGetProperty)(part, &parts[part]);
        if (library == Library::kCudnn) TRIVET_CUDA(cudnnGetProperty)(part, &parts[part]);
      }
  }
  return fmt::format("{}.{}.{}", parts[0], parts[1], parts[2]);
}

void* required_symbol(const char* name) {
  const std::string_view text = name;
  Library library = Library::kDriver;
  if (text.starts_with("nvrtc")) library = Library::kNvrtc;
  if (text.starts_with("cublas")) library = Library::kCublas;
  if (text.starts_with("cudnn")) library = Library::kCudnn;
  void* symbol = is_loaded(library) ? dlsym(handle_of(library), name) : nullptr;
  TRIVET_CHECK(symbol != nullptr, "this CUDA lacks {}. Install CUDA {}.0 or later", name,
               kOldestRelease);
  return symbol;
}

void check(const char* function, CUresult status) {
  if (status == CUDA_SUCCESS) return;
  fail(kind_of_error(status == CUDA_ERROR_OUT_OF_MEMORY), "CUDA error: {} in {}{}",
       describe(status), function,
       is_lasting(status) ? ". This process cannot use the GPU again. With CUDA_LAUNCH_BLOCKING=1 "
                            "the error comes at the line that causes it"
                          : "");
}

void check(const char* function, nvrtcResult status) {
  TRIVET_CHECK(status == NVRTC_SUCCESS, "CUDA error: {} in {}",
               TRIVET_CUDA(nvrtcGetErrorString)(status), function);
}

void check(const char* function, cublasStatus_t status) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  fail(kind_of_error(status == CUBLAS_STATUS_ALLOC_FAILED), "CUDA error: {} in {}",
       TRIVET_CUDA(cublasGetStatusName)(status), function);
}

void check(const char* function, cudnnStatus_t status) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  std::array<char, 256> details{};
  TRIVET_CUDA(cudnnGetLastErrorString)(details.data(), details.size());
  fail(kind_of_error(status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED),
       "cuDNN error: {} in {}{}{}", TRIVET_CUDA(cudnnGetErrorString)(status), function,
       details[0] != '\0' ? ": " : "", details.data());
}

}  // namespace trivet::cuda

void trivet::trivet_list_versions(std::vector<Version>& versions) {
  using namespace cuda;
  try {
    if (libraries().driver_has_started) load_toolkit();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): counting the devices raises it again
  }
  static constexpr std::array kNames{"driver for CUDA", "NVRTC", "cuBLAS", "cuDNN"};
  for (size_t i = 0; i < kNames.size(); ++i) {
    const auto library = static_cast<Library>(i);
    if (libraries().driver_has_started && is_loaded(library)) {
      versions.push_back({kNames[i], version_of(library)});
    }
  }
}
