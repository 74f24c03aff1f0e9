// Gathers and scatters on an accelerator: the flat form, and indices that are out of range.

#include <algorithm>
#include <array>
#include <mutex>

#include "base/origin.h"
#include "kernel/accelerators.h"
#include "kernel/legalizer/legalizer.h"
#include "kernel/legalizer/rewrites.h"
#include "kernel/pending_work.h"
#include "kernel/submit.h"

namespace trivet {
namespace {

// A gather or a scatter. The indices have the sizes of `plain`, and point into `indexed`.
template <class OperandType, class Indices>
struct Indexing {
  OperandType& plain;
  OperandType& indexed;
  Indices& indices;
};

template <class SomeCall>
auto indexing_of(SomeCall& call) {
  if (auto* gather = std::get_if<GatherCall>(&call)) {
    return Indexing{gather->output, gather->source, gather->indices};
  }
  auto& scatter = std::get<ScatterCall>(call);
  return Indexing{scatter.updates, scatter.destination, scatter.indices};
}

IndexRule& rule_of(Call& call) {
  auto* gather = std::get_if<GatherCall>(&call);
  return gather != nullptr ? gather->rule : std::get<ScatterCall>(call).rule;
}

// The lowest and the highest of some indices, which the device is going to find.
struct RangeCheck {
  Operand range;
  int64_t size;
  int64_t dim;
  bool wraps_negative;
  ErrorKind error;
  const char* op;  // may be null
  Origin origin;
};

// A program that never waits for the device still hears of a bad index, after this many calls.
constexpr size_t kMostUnreadChecks = 1024;
constinit std::mutex checks_mutex;

std::vector<RangeCheck>& unread_checks() {
  static auto* const kChecks = new std::vector<RangeCheck>;
  return *kChecks;
}

void add_check(RangeCheck check) {
  const DeviceId device = check.range.device();
  std::unique_lock lock(checks_mutex);
  unread_checks().push_back(std::move(check));
  if (unread_checks().size() < kMostUnreadChecks) return;
  lock.unlock();
  raise_index_errors(device);
}

[[noreturn]] void raise_late(const RangeCheck& check, int64_t index) {
  const OpScope detached(nullptr);
  const OpScope culprit(check.op);
  try {
    fail(check.error,
         "index {} is out of bounds for dimension {} with size {}. The call ran earlier, on {}, "
         "with the nearest valid index",
         index, check.dim, check.size, check.range.device());
  } catch (const Error&) {
    rethrow_from(check.origin);
  }
}

}  // namespace

void raise_index_errors(DeviceId device) {
  std::vector<RangeCheck> checks;
  {
    const std::scoped_lock lock(checks_mutex);
    // Asking about a range that is only recorded would cut graph mode's region short.
    const auto stays = [&](const RangeCheck& check) {
      return check.range.device() != device || check.range.storage->pending.is_written;
    };
    std::vector<RangeCheck>& unread = unread_checks();
    const auto ready = std::stable_partition(unread.begin(), unread.end(), stays);
    checks.assign(ready, unread.end());
    unread.erase(ready, unread.end());
  }
  for (const RangeCheck& check : checks) {
    if (check.range.storage->pending.is_lost) continue;
    std::array<int64_t, 2> range{};
    DeviceLock(device)->download(*check.range.storage, 0, sizeof range, range.data());
    for (const int64_t index : range) {
      if (index < (check.wraps_negative ? -check.size : 0) || index >= check.size)
        raise_late(check, index);
    }
  }
}

namespace legalizer {

void clamp_indices(Call& call) {
  if (indexed_operand(call) == nullptr) return;
  const auto [plain, indexed, indices] = indexing_of(call);
  IndexRule& rule = rule_of(call);
  if (plain.numel() == 0) return;
  for (size_t i = 0; i < indices.size(); ++i) {
    const Operand given = without_repeats(indices[i]);
    const int64_t size = indexed.sizes[i];
    const int64_t dim = i < rule.dims.size() ? rule.dims[i] : static_cast<int64_t>(i);
    if (size == 0)
      fail(rule.error, "every index is out of bounds for dimension {} with size 0", dim);

    const Operand range = Operand::empty({2}, DType::kInt64, given.device());
    const Shape ones(given.sizes.size(), 1);
    run_reduce(formula_of([](Value x) { return Values{x, x}; }), DType::kInt64, given.sizes,
               {given},
               {{range.select(0, 0).expand(ones), Reducer::kMin},
                {range.select(0, 1).expand(ones), Reducer::kMax}});
    add_check(
        {range, size, dim, rule.wraps_negative, rule.error, OpScope::current(), current_origin()});

    const Operand safe = Operand::empty(given.sizes, DType::kInt64, given.device());
    run_map(formula_of([](Value index, Value wrap, Value last) {
              return fn::min(fn::max(fn::select(index < 0, index + wrap, index), 0), last);
            }),
            DType::kInt64, {given, rule.wraps_negative ? size : 0, size - 1}, {safe});
    indices[i] = safe.expand(plain.sizes);
  }
  rule.wraps_negative = false;
}

bool has_flat_form(const Call& call) {
  if (indexed_operand(call) == nullptr) return false;
  const auto [plain, indexed, indices] = indexing_of(call);
  return plain.rank() == 1 && plain.is_contiguous() && indices.size() == 1 &&
         indices[0].dtype == DType::kInt64 && indices[0].is_contiguous() &&
         indexed.strides == Shape{1, 0};
}

// One index, of each element's offset in the memory that the indexed operand spans.
bool flatten_indexing(Call call, const Target& /*target*/) {
  if (indexed_operand(call) == nullptr || has_flat_form(call)) return false;
  const auto [plain, indexed, indices] = indexing_of(call);
  const DeviceId device = plain.device();
  // The offsets would hide a bad index from a device that looks for them.
  if (!indices.empty() && device_for(device).checks_indices()) return false;
  const int64_t count = plain.numel();
  const auto [first, end] = indexed.extent();

  const Operand offsets = Operand::empty(plain.sizes, DType::kInt64, device);
  MapInput so_far = MapInput::counter(
      plain.sizes, IntList(indexed.strides).drop_first(indices.size()), indexed.offset - first);
  if (indices.empty())
    run_map(formula_of([](Value x) { return x; }), DType::kInt64, {so_far}, {offsets});
  for (size_t i = 0; i < indices.size(); ++i) {
    run_map(formula_of([](Value sum, Value index, Value step) { return sum + index * step; }),
            DType::kInt64, {so_far, indices[i], indexed.strides[i]}, {offsets});
    so_far = offsets;
  }

  const bool is_gather = std::holds_alternative<GatherCall>(call);
  const Operand original = plain;
  Operand packed = plain;
  if (!plain.is_contiguous()) {
    packed = Operand::empty(plain.sizes, plain.dtype, device);
    if (!is_gather) run_copy(original, packed);
  }
  plain = packed.restrided({count}, {1});
  indexed = {indexed.storage, indexed.dtype, first, {end - first, count}, {1, 0}};
  indices = {offsets.restrided({count}, {1})};
  rule_of(call) = {};
  submit(std::move(call));
  if (is_gather && !original.is_contiguous()) run_copy(packed, original);
  return true;
}

}  // namespace legalizer
}  // namespace trivet
