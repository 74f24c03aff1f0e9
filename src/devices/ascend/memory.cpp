#include "devices/ascend/memory.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cstdlib>
#include <memory>

#include "base/shape.h"
#include "devices/ascend/cann.h"

namespace trivet::ascend {
namespace {

constexpr const char* kVariable = "PYTORCH_NPU_ALLOC_CONF";
constexpr int64_t kMiB = 1 << 20;

// torch_npu's keys that tune what this allocator does not have.
constexpr auto kIdleSwitches = std::to_array<std::string_view>(
    {"multi_stream_lazy_reclaim", "pinned_use_background_threads", "pin_memory_expandable_segments",
     "pinned_mem_register", "throw_on_npumalloc_oom", "release_lock_on_npumalloc"});
constexpr auto kIdleSizes = std::to_array<std::string_view>(
    {"max_split_size_mb", "max_non_split_rounding_mb", "base_addr_aligned_kb",
     "pinned_max_round_threshold_mb", "pinned_max_cached_size_mb"});

struct Setting {
  void require(bool is_valid, std::string_view rule) const {
    TRIVET_CHECK_VALUE(is_valid, "{}: {} must be {}, got '{}'", kVariable, key, rule, value);
  }

  bool as_switch() const {
    require(value == "true" || value == "false", "True or False");
    return value == "true";
  }

  template <class Number>
  Number between(Number least, Number most) const {
    Number number{};
    const char* last = std::to_address(value.end());
    const auto [end, error] = std::from_chars(std::to_address(value.begin()), last, number);
    const bool is_number = error == std::errc{} && end == last;
    require(is_number && number >= least && number <= most,
            fmt::format("{} from {} to {}", std::is_integral_v<Number> ? "an integer" : "a number",
                        least, most));
    return number;
  }

  std::string_view key;
  std::string_view value;
};

void apply_setting(std::string_view entry, MemoryOptions& options) {
  const size_t colon = entry.find(':');
  TRIVET_CHECK_VALUE(colon != entry.npos, "{}: each entry must be key:value, got '{}'", kVariable,
                     entry);
  const Setting setting{entry.substr(0, colon), entry.substr(colon + 1)};
  const auto& [key, value] = setting;
  if (key == "expandable_segments") {
    options.is_expandable = setting.as_switch();
  } else if (key == "segment_size_mb") {
    options.page_bytes = setting.between(20, 512) * kMiB;
  } else if (key == "large_segment_size_mb") {
    options.page_bytes = setting.between(11, INT32_MAX) * kMiB;
  } else if (key == "per_process_memory_fraction") {
    options.fraction = setting.between(0.0, 1.0);
  } else if (key == "garbage_collection_threshold") {
    setting.between(0.0, 1.0);
  } else if (key == "page_size") {
    setting.require(value == "1g", "1g");
  } else if (key == "roundup_power2_divisions" && value.starts_with('[')) {
    setting.require(value.ends_with(']'), "an integer or a list in brackets");
  } else if (key == "roundup_power2_divisions" || std::ranges::count(kIdleSizes, key) > 0) {
    setting.between(0, INT32_MAX);
  } else {
    TRIVET_CHECK_VALUE(std::ranges::count(kIdleSwitches, key) > 0,
                       "{}: a key must be one of torch_npu's, such as expandable_segments or "
                       "max_split_size_mb, got '{}'",
                       kVariable, key);
    setting.as_switch();
  }
}

}  // namespace

MemoryOptions MemoryOptions::from_environment() {
  const char* text = std::getenv(kVariable);
  MemoryOptions options;
  std::string entry;
  const auto finish_entry = [&] {
    if (!entry.empty()) apply_setting(entry, options);
    entry.clear();
  };
  bool is_in_list = false;
  for (const unsigned char letter : std::string_view(text != nullptr ? text : "")) {
    if (letter == '[' || letter == ']') is_in_list = letter == '[';
    if (letter == ',' && !is_in_list) {
      finish_entry();
    } else if (std::isspace(letter) == 0) {
      entry += static_cast<char>(std::tolower(letter));
    }
  }
  finish_entry();
  return options;
}

CardPages::CardPages(int card, aclrtContext context, aclrtStream stream, int64_t bytes,
                     int64_t page_bytes)
    : context_(context),
      stream_(stream),
      kind_{.memAttr = ACL_HBM_MEM_HUGE,
            .location = {static_cast<uint32_t>(card), ACL_MEM_LOCATION_TYPE_DEVICE}} {
  size_t unit = 0;
  TRIVET_CANN_CHECK(aclrtMemGetAllocationGranularity, &kind_, ACL_RT_MEM_ALLOC_GRANULARITY_MINIMUM,
                    &unit);
  page_bytes_ = round_up(page_bytes, static_cast<int64_t>(unit));
  const size_t size = round_up(bytes, page_bytes_);
  constexpr uint64_t kHugePages = 1;
  void* start = nullptr;
  TRIVET_CANN_CHECK(aclrtReserveMemAddress, &start, size, 0, nullptr, kHugePages);
  addresses_ = {static_cast<std::byte*>(start), size};
}

CardPages::~CardPages() {
  while (!mapped_.empty()) CardPages::unmap(mapped_.begin()->first);
  TRIVET_CANN(aclrtSetCurrentContext)(context_);
  TRIVET_CANN(aclrtReleaseMemAddress)(addresses_.data());
}

bool CardPages::map(std::byte* page) {
  TRIVET_CANN_CHECK(aclrtSetCurrentContext, context_);
  aclrtDrvMemHandle memory = nullptr;
  aclError status = TRIVET_CANN(aclrtMallocPhysical)(&memory, page_bytes_, &kind_, 0);
  if (status == ACL_ERROR_RT_MEMORY_ALLOCATION) return false;
  check("aclrtMallocPhysical", status);
  status = TRIVET_CANN(aclrtMapMem)(page, page_bytes_, 0, memory, 0);
  if (status != ACL_SUCCESS) TRIVET_CANN(aclrtFreePhysical)(memory);
  check("aclrtMapMem", status);
  mapped_.emplace(page, memory);
  return true;
}

// CANN does not wait for the work that uses the page.
void CardPages::unmap(std::byte* page) noexcept {
  TRIVET_CANN(aclrtSetCurrentContext)(context_);
  TRIVET_CANN(aclrtSynchronizeStream)(stream_);
  TRIVET_CANN(aclrtUnmapMem)(page);
  TRIVET_CANN(aclrtFreePhysical)(mapped_.extract(page).mapped());
}

}  // namespace trivet::ascend
