#pragma once

// What the legalizer has done, and for which line of the program.

#include <cstdint>
#include <string>
#include <vector>

#include "base/origin.h"
#include "kernel/limits.h"

namespace trivet {

struct RewriteCount {
  Origin source;
  std::string op;       // that the program called
  const char* call;     // such as "concat"
  const char* limit;    // such as "operand count"
  const char* rewrite;  // such as "chunk"
  std::string reason;   // of the first time
  int64_t count;
};
std::vector<RewriteCount> rewrite_counts();
void clear_rewrite_counts();

void count_rewrite(const Call& call, const Refusal& refusal, const char* rewrite);
// Also warns, once for each op and limit; in strict mode it throws instead.
void count_host_fallback(const Call& call, const Refusal& refusal, DeviceId device);

}  // namespace trivet
