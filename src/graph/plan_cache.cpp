#include "graph/plan_cache.h"

namespace trivet::graph {
namespace {

std::string_view bytes_of(const std::vector<int64_t>& key) {
  return {reinterpret_cast<const char*>(key.data()), key.size() * sizeof(int64_t)};
}

}  // namespace

const Plan* PlanCache::find(const std::vector<int64_t>& key) {
  const auto found = by_key_.find(bytes_of(key));
  if (found == by_key_.end()) return nullptr;
  entries_.splice(entries_.begin(), entries_, found->second);
  return &found->second->plan;
}

const Plan& PlanCache::insert(const std::vector<int64_t>& key, Plan plan) {
  while (!entries_.empty() && (words_ + key.size() > kMostWords || size() >= kMostPlans)) {
    words_ -= entries_.back().key.size();
    by_key_.erase(bytes_of(entries_.back().key));
    entries_.pop_back();
  }
  const Entry& entry = entries_.emplace_front(key, std::move(plan));
  by_key_.emplace(bytes_of(entry.key), entries_.begin());
  words_ += key.size();
  return entry.plan;
}

void PlanCache::clear() { *this = PlanCache(); }

}  // namespace trivet::graph
