#pragma once

// Keeps the findings, follows NaNs and infinities through later calls, and gives the verdicts.

#include <array>
#include <map>
#include <set>
#include <tuple>
#include <unordered_map>

#include "base/function_ref.h"
#include "kernel/checker/non_finite.h"
#include "kernel/checker/report.h"

namespace trivet::checker {

class Ledger {
 public:
  // Counts a call under the finding of its kind, line and step, and returns that one's number.
  // `explain` is asked only about the first.
  int add(Finding::Kind kind, const Place& place, double error, FunctionRef<Explanation()> explain);

  // Looks at a call that has been repeated on the host as `repeated`, which read `inputs`.
  void follow(const Call& call, const Call& repeated, List<Operand> inputs, Place place,
              bool saturates);
  // Puts whatever is not finite in a storage down to a finding.
  void blame(const Ref<Storage>& storage, int finding);
  bool follows(const Storage& storage) const { return stains_.contains(&storage); }
  void forget_dead_storages();

  void note_overflow_test(const char* op);
  void note_skipped_step(int64_t step) { skipped_steps_.insert(step); }

  std::vector<Finding> findings() const;

 private:
  struct Entry {
    Finding finding;
    bool is_overflow = false;
    bool is_negative = false;
    bool scales_loss = false;    // a gradient's overflow, or that of the scaled loss itself
    bool reaches_model = false;  // a forward product has read it
    int loose_ends = 0;          // the results that hold it, and that no call has taken further
    int nan = -1;                // for an infinity: the first finding that it caused
  };

  // One kind of value in a storage.
  struct Stain {
    int finding = -1;
    bool is_loose = false;
    bool is_backward = false;
    bool is_only_data = false;  // it was given, and has only been moved
  };
  struct Stains {
    Ref<Storage> storage;
    Stain nan;
    Stain infinity;
  };

  // What a call reads of one kind.
  struct Intake {
    bool is_present = false;
    Stain stain;
  };
  void take_in(Intake& intake, Stain* stain, const Call& call, bool is_backward, bool takes_over);
  Stain nan_of(const Call& repeated, size_t output, const Place& place, const Intake& nan,
               const Intake& infinity, bool saturates);
  Stain infinity_of(const Call& repeated, size_t output, const Place& place, bool saturates);
  void replace(Stain& old, const Stain& stain);
  Finding::Verdict verdict_of(const Entry& entry) const;

  using Key = std::tuple<Finding::Kind, const SourceLine*, const char*, bool, const char*, int64_t>;

  std::vector<Entry> entries_;
  std::map<Key, int> numbers_;
  std::unordered_map<const Storage*, Stains> stains_;
  std::set<int64_t> skipped_steps_;
  std::set<const char*> testing_ops_;
};

}  // namespace trivet::checker
