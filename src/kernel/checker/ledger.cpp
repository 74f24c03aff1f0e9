// A NaN fails the run unless the program throws it away. Each result that holds it is a loose end
// until a call computes with it. Then the end moves to that call's result, or is gone if that one
// is clean, as after `where` or `nan_to_num`.

#include "kernel/checker/ledger.h"

#include <algorithm>

#include "kernel/checker/comparison.h"

namespace trivet::checker {
namespace {

using enum Finding::Kind;
using enum Finding::Verdict;

// A query that may see no key has a log-sum-exp of -inf by design.
size_t followed_outputs(const Call& call, size_t count) {
  return std::holds_alternative<AttentionCall>(call) ? 1 : count;
}

bool is_product(const Call& call) {
  return std::holds_alternative<MatmulCall>(call) || std::holds_alternative<ConvolutionCall>(call);
}

}  // namespace

int Ledger::add(Finding::Kind kind, const Place& place, double error,
                FunctionRef<Explanation()> explain) {
  const auto& [line, op, is_backward] = place.origin;
  const Key key{kind, line, op, is_backward, place.call, place.step};
  auto known = numbers_.find(key);
  if (known == numbers_.end()) {
    auto [text, is_overflow, is_negative] = explain();
    const bool is_one_number = product(place.sizes) == 1 && place.call == std::string_view("map");
    entries_.push_back({.finding = {.kind = kind, .first = place, .detail = std::move(text)},
                        .is_overflow = is_overflow,
                        .is_negative = is_negative,
                        .scales_loss = is_overflow && (is_backward || is_one_number)});
    known = numbers_.emplace(key, static_cast<int>(entries_.size()) - 1).first;
  }
  Finding& finding = entries_[known->second].finding;
  ++finding.count;
  finding.error = std::max(finding.error, error);
  return known->second;
}

void Ledger::follow(const Call& call, const Call& repeated, List<Operand> inputs, Place place,
                    bool saturates) {
  if (testing_ops_.contains(place.origin.op)) return;  // it makes NaN of an infinity on purpose
  const bool is_backward = place.origin.is_backward;
  const std::vector<Operand> reads = reads_of(call);
  const std::vector<Operand> writes = writes_of(call);
  // A test such as `isnan` or an argmax hides a value without dealing with it.
  const bool takes_over = is_floating(writes[0].dtype);
  Intake nan;
  Intake infinity;
  for (size_t i = 0; i < reads.size(); ++i) {
    const Census census = census_of(inputs[i]);
    const auto known = stains_.find(reads[i].storage.get());
    Stains* stains = known != stains_.end() ? &known->second : nullptr;
    if (census.has_nan) {
      take_in(nan, stains != nullptr ? &stains->nan : nullptr, call, is_backward, takes_over);
    }
    if (census.has_infinity) {
      take_in(infinity, stains != nullptr ? &stains->infinity : nullptr, call, is_backward,
              takes_over);
    }
  }

  const std::vector<Operand> outputs = writes_of(repeated);
  // The other results of a call, such as a norm's statistics, may rightly never be read.
  bool has_loose_nan = false;
  bool has_loose_infinity = false;
  for (size_t i = 0; i < followed_outputs(call, outputs.size()); ++i) {
    const Census census = census_of(outputs[i]);
    if (!census && !follows(*writes[i].storage)) continue;
    place.dtype = outputs[i].dtype;
    place.sizes = outputs[i].sizes;
    Stains& stains = stains_[writes[i].storage.get()];
    stains.storage = writes[i].storage;
    const auto mark = [&](Stain& old, Stain stain, bool& has_loose_end) {
      stain.is_backward = is_backward;
      stain.is_only_data = stain.is_only_data && !is_backward && is_exact(call);
      stain.is_loose =
          stain.finding >= 0 && !stain.is_only_data && !std::exchange(has_loose_end, true);
      replace(old, stain);
    };
    if (writes[i].covers_storage()) {
      replace(stains.nan, {});
      replace(stains.infinity, {});
    }
    if (census.has_infinity) {
      mark(stains.infinity,
           infinity.is_present ? infinity.stain : infinity_of(repeated, i, place, saturates),
           has_loose_infinity);
    }
    if (census.has_nan) {
      mark(stains.nan, nan_of(repeated, i, place, nan, infinity, saturates), has_loose_nan);
    }
    if (stains.nan.finding < 0 && stains.infinity.finding < 0) {
      stains_.erase(writes[i].storage.get());
    }
  }
}

void Ledger::take_in(Intake& intake, Stain* stain, const Call& call, bool is_backward,
                     bool takes_over) {
  intake.is_present = true;
  if (stain == nullptr || stain->finding < 0) return;
  if (intake.stain.finding < 0 || intake.stain.is_only_data ||
      (!stain->is_only_data && stain->finding < intake.stain.finding)) {
    intake.stain = *stain;
  }
  Entry& entry = entries_[stain->finding];
  entry.reaches_model |= !is_backward && is_product(call);
  // A gradient that ignores a result of the forward pass does not make that result harmless.
  if (takes_over && (stain->is_backward || !is_backward) && std::exchange(stain->is_loose, false)) {
    --entry.loose_ends;
  }
}

Ledger::Stain Ledger::nan_of(const Call& repeated, size_t output, const Place& place,
                             const Intake& nan, const Intake& infinity, bool saturates) {
  if (nan.stain.finding >= 0) return nan.stain;
  if (nan.is_present) {
    const auto explain = [] {
      return Explanation{"it reads a NaN that no call made: from the data, or an unwritten tensor"};
    };
    return {.finding = add(kNan, place, 0, explain), .is_only_data = true};
  }
  const int cause = infinity.stain.finding;
  if (cause >= 0 && entries_[cause].nan >= 0) return {.finding = entries_[cause].nan};
  const int finding = add(kNan, place, 0, [&] {
    Explanation explanation = explain_nan(repeated, output, infinity.is_present);
    if (saturates) explanation.text += ". The chip hides it behind a finite number";
    return explanation;
  });
  if (cause >= 0) {
    entries_[cause].nan = finding;
    entries_[finding].finding.cause = cause;
  }
  return {.finding = finding, .is_only_data = true};  // which holds only for a fill or the like
}

Ledger::Stain Ledger::infinity_of(const Call& repeated, size_t output, const Place& place,
                                  bool saturates) {
  const std::optional<Explanation> explanation = explain_infinity(repeated, output);
  if (!explanation) return {};
  return {.finding =
              add(saturates ? kSaturation : kInfinity, place, 0, [&] { return *explanation; })};
}

void Ledger::replace(Stain& old, const Stain& stain) {
  if (old.is_loose) --entries_[old.finding].loose_ends;
  if (stain.is_loose) ++entries_[stain.finding].loose_ends;
  old = stain;
}

void Ledger::blame(const Ref<Storage>& storage, int finding) {
  Stains& stains = stains_[storage.get()];
  stains.storage = storage;
  replace(stains.nan, {.finding = finding});
  replace(stains.infinity, {.finding = finding});
}

void Ledger::forget_dead_storages() {
  std::erase_if(stains_, [](const auto& each) { return each.second.storage->use_count() == 1; });
}

void Ledger::note_overflow_test(const char* op) {
  if (op != nullptr) testing_ops_.insert(op);
}

Finding::Verdict Ledger::verdict_of(const Entry& entry) const {
  const Finding& finding = entry.finding;
  if (finding.kind == kDivergence) return kFailure;
  if (finding.kind == kPrecision) return kWarning;

  const Entry& root = finding.cause >= 0 ? entries_[finding.cause] : entry;
  const Entry& last = entry.nan >= 0 ? entries_[entry.nan] : entry;
  if (root.scales_loss && skipped_steps_.contains(root.finding.first.step) && !root.reaches_model &&
      !last.reaches_model) {
    return kSkipped;
  }
  if (finding.kind == kNan) return entry.loose_ends > 0 ? kFailure : kDiscarded;
  if (finding.error > 0) return kFailure;  // the CPU's result is finite, and the device's is wrong
  // Dividing by such an infinity gives a clean and wrong zero, whereas -inf serves as a mask.
  const bool loses_a_value =
      entry.is_overflow && !entry.is_negative && finding.first.dtype == DType::kFloat16;
  return loses_a_value || entry.loose_ends > 0 || last.loose_ends > 0 ? kWarning : kDiscarded;
}

std::vector<Finding> Ledger::findings() const {
  std::vector<Finding> findings;
  for (const Entry& entry : entries_) {
    findings.push_back(entry.finding);
    findings.back().verdict = verdict_of(entry);
  }
  return findings;
}

}  // namespace trivet::checker
