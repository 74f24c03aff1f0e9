// The `cuda` back end: which library runs each call, its options, and the teardown.

#include <vector>

#include "devices/cuda/kernels.h"
#include "devices/cuda/layers.h"

namespace trivet::cuda {
namespace {

class CudaDevice final : public Device {
 public:
  CudaDevice(Context& context, const Options& options)
      : options_(options), context_(context), limits_(runner_.limits()) {
    Layers::add_rows(limits_);
  }

  Allocator& allocator() override { return context_; }
  const DeviceLimits* limits() const override { return &limits_; }
  std::optional<Refusal> declines(const Call& call) const override {
    return layers_.declines(call);
  }
  bool prefers_channels_last() const override { return is_loaded(Library::kCudnn); }
  bool prefers_batch_norm_calls() const override { return options_.cudnn_batch_norm; }

  std::optional<Refusal> run(const Call& call) override {
    context_.enter();
    return std::visit(
        [&](const auto& kind) {
          if constexpr (requires { layers_.run(kind); }) {
            return layers_.run(kind);
          } else {
            return run_generated(call);
          }
        },
        call);
  }

  FactorFormat factor_format(const Call& call) const override {
    const auto* matmul = std::get_if<MatmulCall>(&call);
    const auto* convolution = std::get_if<ConvolutionCall>(&call);
    const bool may_round =
        (matmul != nullptr && matmul->output.dtype == DType::kFloat32 && options_.matmul_tf32) ||
        (convolution != nullptr && convolution->output.dtype == DType::kFloat32 &&
         options_.convolution_tf32);
    return may_round && context_.capability() >= kAmpere ? FactorFormat::kElevenBits
                                                         : FactorFormat::kAsStored;
  }

  void synchronize() override { queue().synchronize(); }
  void begin_cached_plan() override { queue().start_holding(); }
  void end_cached_plan() override { queue().stop_holding(); }

  void upload(const void* source, Storage& destination, int64_t start, int64_t bytes) override {
    context_.upload(static_cast<const std::byte*>(source), destination.data() + start, bytes);
  }
  void download(Storage& source, int64_t start, int64_t bytes, void* destination) override {
    context_.download(source.data() + start, destination, bytes);
  }
  bool uploads_wait() const override { return false; }

  std::unique_ptr<StreamMark> mark() override { return context_.mark(); }
  DeviceProperties properties() override { return context_.properties(); }

  // Graphs go before the plans and the kernels that they name.
  void shut_down() noexcept {
    context_.enter_quietly();
    context_.queue().drop_graphs();
    layers_.shut_down();
    driver_.shut_down();
    runner_.shut_down();
    context_.shut_down();
  }

 private:
  std::optional<Refusal> run_generated(const Call& call) {
    try {
      return runner_.run(call);
    } catch (const Declined& declined) {
      return Refusal{Limit::kUnknown, declined.what()};
    }
  }

  Queue& queue() {
    context_.enter();
    return context_.queue();
  }

  const Options& options_;
  Context& context_;
  KernelDriver driver_{context_, options_};
  gpu::Runner runner_{driver_, context_.id()};
  Layers layers_{context_, runner_, options_};
  DeviceLimits limits_;
};

class CudaBackend final : public Backend {
 public:
  CudaBackend() {
    options_.convolution_tf32 = allows_tf32_;
    options_.cudnn_batch_norm = variable("TRIVET_CUDNN_BATCH_NORM") == "1";
  }

  // Not in the constructor, since the search for the toolkit has an option.
  int device_count() override {
    load_toolkit();
    return count_;
  }

  Device& open(int index) override {
    auto context = std::make_unique<Context>(index);
    try {
      devices_.push_back(new CudaDevice(*context, options_));
    } catch (...) {
      context->shut_down();
      throw;
    }
    contexts_.push_back(std::move(context));
    return *devices_.back();
  }

  bool set_option(std::string_view name, std::string_view value) override {
    const bool is_on = value == "1";
    if (name == "python_path") {
      set_python_path(value);
    } else if (name == "matmul_tf32") {
      options_.matmul_tf32 = is_on && allows_tf32_;
    } else if (name == "convolution_tf32") {
      options_.convolution_tf32 = is_on && allows_tf32_;
    } else if (name == "cudnn") {
      options_.cudnn = is_on;
    } else if (name == "cudnn_attention") {
      options_.cudnn_attention = is_on;
    } else if (name == "deterministic") {
      options_.deterministic = is_on;
    } else {
      return false;
    }
    return true;
  }

  void shut_down() noexcept override {
    for (CudaDevice* device : devices_) device->shut_down();
  }

 private:
  int count_ = start_driver();
  bool allows_tf32_ = variable("NVIDIA_TF32_OVERRIDE") != "0";
  Options options_;
  std::vector<std::unique_ptr<Context>> contexts_;
  std::vector<CudaDevice*> devices_;
};

}  // namespace
}  // namespace trivet::cuda

trivet::Backend* trivet::trivet_open_backend() { return new cuda::CudaBackend; }
