#pragma once

#include <list>
#include <unordered_map>

#include "graph/plan.h"

namespace trivet::graph {

// The most recently used plans. A hash finds the candidate, and the whole key confirms it.
class PlanCache {
 public:
  // A plan's size follows its key's, so the keys' total length bounds the memory. A ResNet-50
  // training step has about 100,000 words.
  static constexpr size_t kMostWords = 1 << 19;
  static constexpr size_t kMostPlans = 128;

  const Plan* find(const std::vector<int64_t>& key);
  // The plan stays valid until the next `insert` or `clear`.
  const Plan& insert(const std::vector<int64_t>& key, Plan plan);
  void clear();
  size_t size() const { return entries_.size(); }

 private:
  struct Entry {
    std::vector<int64_t> key;
    Plan plan;
  };

  std::list<Entry> entries_;  // the most recent first
  std::unordered_map<std::string_view, std::list<Entry>::iterator> by_key_;
  size_t words_ = 0;
};

}  // namespace trivet::graph
