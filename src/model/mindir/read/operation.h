#pragma once

#include <optional>

#include "model/mindir/read/document.h"
#include "model/mindir/schema.h"

namespace trivet::model::mindir {

// A node whose inputs have been looked up. A setting is an input in newer files and an attribute in
// older ones, so both are asked for by name: `parameters` names the inputs of the newest form.
class Operation {
 public:
  Operation(std::string_view name, std::string_view parameters, List<Item> inputs,
            const Attributes& attributes);

  std::string_view name() const { return name_; }
  Terms inputs() const;

  // None if it is absent.
  Term operator[](std::string_view parameter) const { return to_term(find(parameter)); }
  bool has(std::string_view parameter) const { return !find(parameter).is_none(); }
  bool flag(std::string_view parameter) const {
    return has(parameter) && (*this)[parameter].flag();
  }
  int64_t integer(std::string_view parameter, std::optional<int64_t> fallback = {}) const;
  // Of a tuple, of a short tensor, or of one number.
  Terms list(std::string_view parameter) const;
  Shape integers(std::string_view parameter) const;
  // The last `count` of a setting that may also cover the batch and the channels, or be one number.
  Shape last(std::string_view parameter, int64_t count, std::optional<int64_t> fallback = {}) const;
  // In lower case; empty if absent. A number is a place among the `choices`.
  std::string text(std::string_view parameter, const Choices& choices = {}) const;
  // A dtype, or None.
  Term dtype(std::string_view parameter = "dtype") const;
  // Of `x`, and not negative.
  int64_t dim(std::string_view parameter = "axis") const;

  const Term x;  // the first input

 private:
  const Item& find(std::string_view parameter) const;

  std::string_view name_;
  std::vector<std::string_view> parameters_;
  List<Item> inputs_;
  const Attributes& attributes_;
};

struct ReadRule {
  std::string_view names;       // of operators, with spaces between
  std::string_view parameters;  // likewise
  // Gives a list for several results. Those that only training needs may be left out.
  Term (*read)(const Operation&);
};

List<ReadRule> layer_read_rules();
List<ReadRule> tensor_read_rules();

// Emits the ops for one operator. Throws if Trivet lacks it.
Term read_operator(std::string_view name, List<Item> inputs, const Attributes& attributes);

// Each piece of a split and each step of a sequence costs memory, however small the file is.
inline void check_repeats(const Term& count) {
  constexpr int64_t kMost = 1 << 14;
  TRIVET_CHECK(!count.is_fixed() || count.integer() <= kMost,
               "it may have {} pieces or steps, got {}", kMost, count.integer());
}

inline void require(bool condition, std::string_view feature) {
  TRIVET_CHECK_IMPLEMENTED(condition, "Trivet lacks {}", feature);
}

}  // namespace trivet::model::mindir
