// The `npu` back end: its cards, with their streams and memory, its options, and the teardown.

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <set>

#include "devices/ascend/chips.h"
#include "devices/ascend/kernels.h"
#include "devices/ascend/memory.h"
#include "kernel/device.h"

namespace trivet::ascend {
namespace {

enum class Float32Products : uint8_t { kAsTheChipCan, kInFloat16, kExact };

// Shared by the cards, and set from any thread.
struct Options {
  std::atomic<Float32Products> float32_products = Float32Products::kAsTheChipCan;
  std::atomic<bool> matmul_hf32 = false;
  std::atomic<bool> convolution_hf32 = false;
};

Float32Products parse_precision_mode(std::string_view mode) {
  using enum Float32Products;
  if (mode == "force_fp16") return kInFloat16;
  if (mode == "must_keep_origin_dtype") return kExact;
  static constexpr auto kOthers = std::to_array<std::string_view>(
      {"allow_fp32_to_fp16", "allow_fp32_to_bf16", "allow_mix_precision",
       "allow_mix_precision_fp16", "allow_mix_precision_bf16", "force_fp32",
       "cube_fp16in_fp32out"});
  TRIVET_CHECK_VALUE(std::ranges::count(kOthers, mode) > 0,
                     "precision_mode must be one of CANN's, such as allow_fp32_to_fp16, force_fp16 "
                     "or must_keep_origin_dtype, got '{}'",
                     mode);
  return kAsTheChipCan;
}

bool parse_switch(std::string_view name, std::string_view value) {
  TRIVET_CHECK_VALUE(value == "enable" || value == "disable",
                     "{} must be 'enable' or 'disable', got '{}'", name, value);
  return value == "enable";
}

// One card's context and stream, and all that must be given back before the card is reset.
class Card {
 public:
  explicit Card(int index) : index_(index) {
    TRIVET_CANN_CHECK(aclrtSetDevice, index);
    try {
      TRIVET_CANN_CHECK(aclrtGetCurrentContext, &context_);
      const char* name = TRIVET_CANN(aclrtGetSocName)();
      name_ = name != nullptr ? name : "";
      chip_ = &chip_named(name_);
      TRIVET_CANN_CHECK(aclrtCreateStream, &stream_);
    } catch (...) {
      reset();
      throw;
    }
  }

  const std::string& name() const { return name_; }
  const Chip& chip() const { return *chip_; }

  // A context belongs to a thread, so every use of the card starts here.
  aclrtStream enter() const {
    TRIVET_CANN_CHECK(aclrtSetCurrentContext, context_);
    return stream_;
  }
  void synchronize() const { TRIVET_CANN_CHECK(aclrtSynchronizeStream, enter()); }

  // Null if the card is full.
  void* allocate(int64_t bytes) {
    enter();
    void* data = nullptr;
    const aclError status = TRIVET_CANN(aclrtMalloc)(&data, bytes, ACL_MEM_MALLOC_HUGE_FIRST);
    if (status == ACL_ERROR_RT_MEMORY_ALLOCATION) return nullptr;
    check("aclrtMalloc", status);
    return *memory_.insert(data).first;
  }

  // Unlike CUDA's, CANN's free does not wait for the work that uses the memory.
  void free(void* data) noexcept {
    enter_quietly();
    TRIVET_CANN(aclrtSynchronizeStream)(stream_);
    TRIVET_CANN(aclrtFree)(data);
    memory_.erase(data);
  }

  PagedRange& reserve_addresses(int64_t bytes, int64_t page_bytes) {
    return pages_.emplace(index_, context_, enter(), bytes, page_bytes);
  }

  aclrtEvent create_event() {
    enter();
    aclrtEvent event = nullptr;
    TRIVET_CANN_CHECK(aclrtCreateEventWithFlag, &event, ACL_EVENT_TIME_LINE);
    return *events_.insert(event).first;
  }

  void destroy_event(aclrtEvent event) noexcept {
    enter_quietly();
    TRIVET_CANN(aclrtDestroyEvent)(event);
    events_.erase(event);
  }

  // Tensors and events may outlive this, but nothing reaches the card from them any more.
  void release_all() noexcept {
    pages_.reset();
    while (!memory_.empty()) free(*memory_.begin());
    while (!events_.empty()) destroy_event(*events_.begin());
    enter_quietly();
    TRIVET_CANN(aclrtDestroyStream)(stream_);
  }

  void reset() const noexcept { TRIVET_CANN(aclrtResetDevice)(index_); }

 private:
  void enter_quietly() const noexcept { TRIVET_CANN(aclrtSetCurrentContext)(context_); }

  int index_;
  std::string name_;
  const Chip* chip_ = nullptr;
  aclrtContext context_ = nullptr;
  aclrtStream stream_ = nullptr;
  std::set<void*> memory_;
  std::optional<CardPages> pages_;
  std::set<aclrtEvent> events_;
};

class CardAllocator final : public CachingAllocator {
 public:
  explicit CardAllocator(Card& card) : card_(card) {}

  void configure(const MemoryOptions& options, int64_t card_bytes) {
    if (options.fraction < 1) {
      set_limit(static_cast<int64_t>(options.fraction * static_cast<double>(card_bytes)));
    }
    if (!options.is_expandable) return;
    try {
      // Addresses cost nothing, and the spare ones make up for the gaps between tensors.
      expand_into(card_.reserve_addresses(4 * card_bytes, options.page_bytes));
    } catch (const Error& error) {
      std::fprintf(stderr, "trivet: expandable segments are off: %s\n", error.what());
    }
  }

 private:
  std::byte* reserve_segment(int64_t bytes) override {
    return static_cast<std::byte*>(card_.allocate(bytes));
  }
  void release_segment(std::byte* data, int64_t /*bytes*/) noexcept override { card_.free(data); }

  Card& card_;
};

class CardMark final : public StreamMark {
 public:
  explicit CardMark(Card& card) : card_(card), event_(card.create_event()) {}
  CardMark(const CardMark&) = delete;
  CardMark& operator=(const CardMark&) = delete;
  ~CardMark() override { card_.destroy_event(event_); }

  void record() { TRIVET_CANN_CHECK(aclrtRecordEvent, event_, card_.enter()); }

  bool is_reached() override {
    card_.enter();
    aclrtEventRecordedStatus status{};
    TRIVET_CANN_CHECK(aclrtQueryEventStatus, event_, &status);
    return status == ACL_EVENT_RECORDED_STATUS_COMPLETE;
  }

  void wait() override {
    card_.enter();
    TRIVET_CANN_CHECK(aclrtSynchronizeEvent, event_);
  }

  double seconds_since(StreamMark& earlier) override {
    card_.enter();
    float milliseconds = 0;
    TRIVET_CANN_CHECK(aclrtEventElapsedTime, &milliseconds, static_cast<CardMark&>(earlier).event_,
                      event_);
    return milliseconds / 1e3;
  }

 private:
  Card& card_;
  aclrtEvent event_;
};

class NpuDevice final : public Device {
 public:
  NpuDevice(int index, const Options& options, const MemoryOptions& memory)
      : id_{DeviceType::kNpu, static_cast<int8_t>(index)}, options_(options), card_(index) {
    const char* blocking = std::getenv("ASCEND_LAUNCH_BLOCKING");
    is_blocking_ = blocking != nullptr && std::string_view(blocking) == "1";
    allocator_.configure(memory, NpuDevice::properties().total_bytes);
  }

  Card& card() { return card_; }
  Allocator& allocator() override { return allocator_; }
  const DeviceLimits* limits() const override { return &card_.chip().limits; }

  std::optional<Refusal> declines(const Call& call) const override {
    return decline_call(call, cube_math());
  }

  std::optional<Refusal> run(const Call& call) override {
    const CubeMath math = cube_math();
    // A recorded call was accepted under the options of its time.
    if (std::optional<Refusal> refusal = decline_call(call, math)) return refusal;
    try {
      run_call(Launcher(id_, card_.enter()), call, math);
    } catch (const Refused& refused) {
      return Refusal{Limit::kUnknown, refused.what()};
    }
    if (is_blocking_) synchronize();
    return std::nullopt;
  }

  FactorFormat factor_format(const Call& call) const override {
    const auto* matmul = std::get_if<MatmulCall>(&call);
    const auto* convolution = std::get_if<ConvolutionCall>(&call);
    std::optional<int8_t> math;
    if (matmul != nullptr && matmul->output.dtype == DType::kFloat32) math = cube_math().matmul;
    if (convolution != nullptr && convolution->output.dtype == DType::kFloat32) {
      math = cube_math().convolution;
    }
    if (!math || math == ACL_CUBE_KEEP_DTYPE) return FactorFormat::kAsStored;
    return math == ACL_CUBE_USE_HF32 ? FactorFormat::kElevenBits : FactorFormat::kFloat16;
  }

  void synchronize() override { card_.synchronize(); }

  void upload(const void* source, Storage& destination, int64_t start, int64_t bytes) override {
    transfer(destination.data() + start, source, bytes, ACL_MEMCPY_HOST_TO_DEVICE);
  }
  void download(Storage& source, int64_t start, int64_t bytes, void* destination) override {
    transfer(destination, source.data() + start, bytes, ACL_MEMCPY_DEVICE_TO_HOST);
  }

  std::unique_ptr<StreamMark> mark() override {
    auto mark = std::make_unique<CardMark>(card_);
    mark->record();
    return mark;
  }

  DeviceProperties properties() override {
    card_.enter();
    size_t free = 0;
    size_t total = 0;
    TRIVET_CANN_CHECK(aclrtGetMemInfo, ACL_HBM_MEM, &free, &total);
    return {.name = card_.name(),
            .total_bytes = static_cast<int64_t>(total),
            .free_bytes = static_cast<int64_t>(free),
            .is_simulated = is_simulated(),
            .saturates = card_.chip().saturates};
  }

  bool take_overflow() override {
    if (!card_.chip().saturates) return false;
    std::array<int64_t, 8> flags{};
    const Operand status = Operand::empty({std::ssize(flags)}, DType::kInt64, id_);
    TRIVET_CANN_CHECK(aclrtGetOverflowStatus, status.data(), sizeof flags, card_.enter());
    TRIVET_CANN_CHECK(aclrtResetOverflowStatus, card_.enter());
    download(*status.storage, 0, sizeof flags, flags.data());
    return flags != decltype(flags){};
  }

 private:
  void transfer(void* destination, const void* source, int64_t bytes, aclrtMemcpyKind kind) {
    synchronize();
    TRIVET_CANN_CHECK(aclrtMemcpy, destination, bytes, source, bytes, kind);
  }

  CubeMath cube_math() const {
    const Float32Products mode = options_.float32_products;
    const auto choose = [&](bool allows_hf32) -> std::optional<int8_t> {
      if (mode == Float32Products::kInFloat16) return ACL_CUBE_USE_FP16;
      if (card_.chip().multiplies_float32) {
        return allows_hf32 ? ACL_CUBE_USE_HF32 : ACL_CUBE_KEEP_DTYPE;
      }
      if (mode == Float32Products::kExact) return std::nullopt;
      return ACL_CUBE_ALLOW_FP32_DOWN_PRECISION;
    };
    return {choose(options_.matmul_hf32), choose(options_.convolution_hf32)};
  }

  DeviceId id_;
  const Options& options_;
  Card card_;
  CardAllocator allocator_{card_};
  bool is_blocking_;
};

class NpuBackend final : public Backend {
 public:
  int device_count() override { return count_; }
  Device& open(int index) override {
    return *devices_.emplace_back(
        new NpuDevice(index, options_, MemoryOptions::from_environment()));
  }

  bool set_option(std::string_view name, std::string_view value) override {
    if (name == "precision_mode") {
      options_.float32_products = parse_precision_mode(value);
    } else if (name == "ALLOW_MATMUL_HF32") {
      options_.matmul_hf32 = parse_switch(name, value);
    } else if (name == "ALLOW_CONV_HF32") {
      options_.convolution_hf32 = parse_switch(name, value);
    } else {
      return false;
    }
    return true;
  }

  // In the order that CANN asks for.
  void shut_down() noexcept override {
    for (NpuDevice* device : devices_) device->card().release_all();
    finalize_operators();
    for (NpuDevice* device : devices_) device->card().reset();
    finalize_runtime();
  }

 private:
  int count_ = start_cann();
  Options options_;
  std::vector<NpuDevice*> devices_;
};

}  // namespace
}  // namespace trivet::ascend

trivet::Backend* trivet::trivet_open_backend() { return new ascend::NpuBackend; }
