#include "kernel/legalizer/rewrite_log.h"

#include <map>
#include <mutex>
#include <set>
#include <tuple>

#include "kernel/call_operands.h"
#include "kernel/device.h"

namespace trivet {
namespace {

struct Log {
  using Key = std::tuple<std::string_view, int, bool, std::string, size_t, Limit, std::string_view>;

  std::mutex mutex;
  std::map<Key, RewriteCount> counts;
  std::set<std::pair<std::string, Limit>> warned;
};

Log& the_log() {
  static Log* const kLog = new Log;
  return *kLog;
}

const char* name_of(Limit limit) {
  static constexpr auto kNames =
      std::to_array({"kind", "empty", "operand count", "rank", "extent", "strides", "dtype",
                     "opcode", "attribute", "unknown"});
  static_assert(kNames.size() == static_cast<size_t>(Limit::kUnknown) + 1);
  return kNames[static_cast<size_t>(limit)];
}

std::string running_op() { return OpScope::current() != nullptr ? OpScope::current() : ""; }

bool is_first_fallback(const std::string& op, Limit limit) {
  const std::scoped_lock lock(the_log().mutex);
  return the_log().warned.emplace(op, limit).second;
}

}  // namespace

std::vector<RewriteCount> rewrite_counts() {
  const std::scoped_lock lock(the_log().mutex);
  std::vector<RewriteCount> counts;
  for (const auto& [key, count] : the_log().counts) counts.push_back(count);
  return counts;
}

void clear_rewrite_counts() {
  const std::scoped_lock lock(the_log().mutex);
  the_log().counts.clear();
  the_log().warned.clear();
}

void count_rewrite(const Call& call, const Refusal& refusal, const char* rewrite) {
  const Origin source = current_origin();
  const SourceLine line = source.line != nullptr ? *source.line : SourceLine{"", ""};
  const std::string op = running_op();
  const std::scoped_lock lock(the_log().mutex);
  const auto [entry, is_new] = the_log().counts.try_emplace(
      {line.file, line.line, source.is_backward, op, call.index(), refusal.limit, rewrite});
  if (is_new) {
    entry->second = {source,         op, kind_name(call), name_of(refusal.limit), rewrite,
                     refusal.reason, 0};
  }
  ++entry->second.count;
}

void count_host_fallback(const Call& call, const Refusal& refusal, DeviceId device) {
  const auto cause = [&] {
    return fmt::format("{} cannot run its {} call ({})", device, kind_name(call), refusal.reason);
  };
  TRIVET_CHECK(!kernel_switches().strict, "{}, and strict mode forbids running it on the host",
               cause());
  count_rewrite(call, refusal, "host");
  const std::string op = running_op();
  if (!is_first_fallback(op, refusal.limit)) return;
  const SourceLine* line = current_origin().line;
  warn(fmt::format(
      "{}{} runs on the host, which is slow: {}. `trivet run --strict` makes this an "
      "error",
      op.empty() ? "an op" : op,
      line == nullptr ? "" : fmt::format(" at {}:{}", line->file, line->line), cause()));
}

}  // namespace trivet
