// Sums of products over labelled dims: einsum, and the ops that are special cases of it.

#include "ops/einsum.inc"
//
#include <algorithm>
#include <map>
#include <numeric>
#include <string>

#include "ops/copy.h"
#include "ops/matmul.h"
#include "ops/reduce.h"
#include "ops/support/checks.h"
#include "ops/support/operators.h"
#include "ops/view.h"

namespace trivet {
namespace {

// A letter's label is its code. The dims of an ellipsis count down from -1 at the right, which
// aligns them as broadcasting does.
using Labels = Shape;

// A tensor with a label for each dim.
struct Term {
  Tensor tensor;
  Labels labels;

  int64_t dim_of(int64_t label) const { return std::ranges::find(labels, label) - labels.begin(); }
  bool has(int64_t label) const { return dim_of(label) < std::ssize(labels); }
  int64_t size_of(int64_t label) const { return has(label) ? tensor.size(dim_of(label)) : 1; }
  Shape sizes_of(IntList wanted) const {
    Shape sizes;
    for (const int64_t label : wanted) sizes.push_back(size_of(label));
    return sizes;
  }
};

Shape consecutive(int64_t first, int64_t count) {
  Shape numbers(count);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

bool contains(IntList labels, int64_t label) {
  return std::ranges::find(labels, label) != labels.end();
}

// The term with its dims in `order`, which may add labels, and leave out those of size 1.
Tensor arranged(const Term& term, IntList order) {
  Shape dims = all_dims(term.tensor.dim());
  std::ranges::stable_sort(dims, {},
                           [&](int64_t dim) { return std::ranges::find(order, term.labels[dim]); });
  const Tensor sorted = std::ranges::is_sorted(dims) ? term.tensor : permute(term.tensor, dims);
  const Shape sizes = term.sizes_of(order);
  return sorted.sizes() == sizes ? sorted : reshape(sorted, sizes);
}

// Sums over the labels that neither `kept` nor the partner needs.
Term summed_alone(const Term& term, IntList kept, const Term& partner = {}) {
  Shape dims;
  Labels remaining;
  for (const int64_t label : term.labels) {
    const bool stays =
        contains(kept, label) || term.size_of(label) == 1 || partner.size_of(label) != 1;
    if (stays)
      remaining.push_back(label);
    else
      dims.push_back(term.dim_of(label));
  }
  return dims.empty() ? term : Term{sum(term.tensor, dims), remaining};
}

// The part that each label plays when two terms are multiplied as batches of matrices.
struct Roles {
  Roles(const Term& left, const Term& right, IntList kept) {
    for (const int64_t label : kept) {
      if (!left.has(label) && !right.has(label)) continue;
      present.push_back(label);
      if (left.size_of(label) == 1)
        columns.push_back(label);
      else
        (right.size_of(label) == 1 ? rows : batch).push_back(label);
    }
    for (const int64_t label : left.labels) {
      if (!contains(kept, label) && left.size_of(label) != 1) inner.push_back(label);
    }
  }

  Labels present;  // the three below, in the order of `kept`
  Labels batch;
  Labels rows;
  Labels columns;
  Labels inner;
};

Tensor as_matrices(const Term& term, IntList batch, IntList rows, IntList columns) {
  const Shape matrix{product(term.sizes_of(rows)), product(term.sizes_of(columns))};
  return reshape(arranged(term, join({batch, rows, columns})),
                 join({term.sizes_of(batch), matrix}));
}

// Multiplies two terms, and sums over every label that is not in `kept`.
Term contract(const Term& first, const Term& second, IntList kept) {
  Term left = summed_alone(first, kept, second);
  Term right = summed_alone(second, kept, first);
  Roles roles(left, right, kept);
  if (roles.inner.empty()) {
    return {arranged(left, roles.present) * arranged(right, roles.present), roles.present};
  }
  const auto place = [&](int64_t label) { return std::ranges::find(kept, label); };
  if (!roles.rows.empty() && !roles.columns.empty() &&
      place(roles.columns.back()) < place(roles.rows.front())) {
    // The transposed product is already in the order wanted.
    std::swap(left, right);
    std::swap(roles.rows, roles.columns);
  }
  const Tensor result = matmul(as_matrices(left, roles.batch, roles.rows, roles.inner),
                               as_matrices(right, roles.batch, roles.inner, roles.columns));
  const Shape sizes =
      join({left.sizes_of(roles.batch), left.sizes_of(roles.rows), right.sizes_of(roles.columns)});
  return {reshape(result, sizes), join({roles.batch, roles.rows, roles.columns})};
}

// Contracts from left to right, summing over each label once no later term has it.
Tensor evaluate(List<Term> terms, IntList output) {
  Term result = terms.front();
  for (size_t i = 1; i < terms.size(); ++i) {
    Labels kept = output;
    for (const Term& later : terms.drop_first(i + 1)) {
      for (const int64_t label : later.labels) {
        if (!contains(kept, label)) kept.push_back(label);
      }
    }
    result = contract(result, terms[i], kept);
  }
  return arranged(summed_alone(result, output), output);
}

// One operand's part of an equation, or the output's.
class Subscripts {
 public:
  explicit Subscripts(std::string_view text) {
    for (size_t i = 0; i < text.size(); ++i) {
      const char letter = text[i];
      if (text.substr(i, 3) == "..." && !ellipsis_) {
        ellipsis_ = letters_.size();
        i += 2;
      } else if (letter != ' ') {
        TRIVET_CHECK((letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z'),
                     "subscripts are letters and at most one '...', got '{}'", text);
        letters_.push_back(letter);
      }
    }
  }

  bool has_ellipsis() const { return ellipsis_.has_value(); }
  int64_t letter_count() const { return std::ssize(letters_); }
  Labels labels(int64_t ellipsis_rank) const {
    if (!ellipsis_) return letters_;
    const Labels unnamed = consecutive(-ellipsis_rank, ellipsis_rank);
    const IntList letters = letters_;
    return join({letters.first(*ellipsis_), unnamed, letters.drop_first(*ellipsis_)});
  }

 private:
  Labels letters_;
  std::optional<size_t> ellipsis_;  // how many letters precede it
};

std::string name_of_label(int64_t label) {
  return label < 0 ? "..." : std::string(1, static_cast<char>(label));
}

std::vector<Term> read_terms(std::string_view text, TensorList operands) {
  const auto count = static_cast<size_t>(std::ranges::count(text, ',')) + 1;
  TRIVET_CHECK(count == operands.size(), "'{}' names {} operands, got {}", text, count,
               operands.size());
  std::vector<Term> terms;
  for (const Tensor& operand : operands) {
    const std::string_view part = text.substr(0, text.find(','));
    text.remove_prefix(std::min(part.size() + 1, text.size()));
    const Subscripts subscripts(part);
    const int64_t unnamed = operand.dim() - subscripts.letter_count();
    TRIVET_CHECK(unnamed == 0 || (unnamed > 0 && subscripts.has_ellipsis()),
                 "operand {} needs a subscript for each dim, got '{}' for sizes {}", terms.size(),
                 part, operand.sizes());
    terms.push_back({operand, subscripts.labels(unnamed)});
  }
  return terms;
}

// How often each label is used, in the order of an implicit output. Checks that sizes broadcast.
std::map<int64_t, int> count_labels(List<Term> terms) {
  std::map<int64_t, int> counts;
  std::map<int64_t, int64_t> sizes;
  for (const Term& term : terms) {
    for (const int64_t label : term.labels) {
      ++counts[label];
      const int64_t size = term.size_of(label);
      if (size == 1) continue;
      const int64_t earlier = sizes.try_emplace(label, size).first->second;
      TRIVET_CHECK(size == earlier, "the sizes of subscript '{}' must broadcast, got {} and {}",
                   name_of_label(label), earlier, size);
    }
  }
  return counts;
}

Labels implicit_output(const std::map<int64_t, int>& counts) {
  Labels output;
  for (const auto& [label, count] : counts) {
    if (label < 0 || count == 1) output.push_back(label);
  }
  return output;
}

Labels explicit_output(std::string_view text, const std::map<int64_t, int>& counts) {
  const int64_t ellipsis_rank = std::distance(counts.begin(), counts.lower_bound(0));
  Labels output = Subscripts(text).labels(ellipsis_rank);
  for (const int64_t label : output) {
    TRIVET_CHECK(counts.contains(label) && std::ranges::count(output, label) == 1,
                 "an output subscript must be an operand's and appear once, got '{}' in '{}'",
                 name_of_label(label), text);
  }
  return output;
}

// Takes the diagonal along the dims that share a label.
Term without_repeats(Term term) {
  for (int64_t dim = 0; dim < term.tensor.dim();) {
    const int64_t label = term.labels[dim];
    const int64_t first = term.dim_of(label);
    if (first == dim) {
      ++dim;
      continue;
    }
    TRIVET_CHECK(term.tensor.size(first) == term.tensor.size(dim),
                 "the dims of the repeated subscript '{}' must have one size, got {}",
                 name_of_label(label), term.tensor.sizes());
    term.tensor = movedim(diagonal(term.tensor, 0, first, dim), {-1}, {first});
    term.labels.erase(term.labels.begin() + dim);
  }
  return term;
}

}  // namespace

TRIVET_OP(einsum, "einsum(str equation, Tensor[] operands) -> Tensor", function,
          autocast(inner, lower)) {
  TRIVET_CHECK_VALUE(!operands.empty(), "expected at least one operand");
  const size_t arrow = equation.find("->");
  std::vector<Term> terms = read_terms(equation.substr(0, arrow), operands);
  const std::map<int64_t, int> counts = count_labels(terms);
  const Labels output = arrow == std::string_view::npos
                            ? implicit_output(counts)
                            : explicit_output(equation.substr(arrow + 2), counts);
  for (Term& term : terms) term = without_repeats(term);
  return evaluate(terms, output);
}

TRIVET_OP(tensordot, "tensordot(Tensor a, Tensor b, int[] a_dims, int[] b_dims) -> Tensor",
          internal, autocast(lower, widest)) {
  TRIVET_CHECK(a_dims.size() == b_dims.size(), "the dims must come in pairs, got {} and {}", a_dims,
               b_dims);
  TRIVET_CHECK_INDEX(a_dims.empty() || (a.dim() > 0 && b.dim() > 0),
                     "a tensor without dims has none to sum over, got {} and {}", a.sizes(),
                     b.sizes());
  check_same_dtype(a, "a", b, "b");
  const Shape left_dims = wrap_dims(a_dims, a.dim());
  const Shape right_dims = wrap_dims(b_dims, b.dim());
  const Term left{a, all_dims(a.dim())};
  Term right{b, consecutive(a.dim(), b.dim())};
  for (size_t i = 0; i < left_dims.size(); ++i) {
    const int64_t left_size = a.size(left_dims[i]);
    const int64_t right_size = b.size(right_dims[i]);
    TRIVET_CHECK(left_size == right_size || left_size == 1 || right_size == 1,
                 "dims {} of {} must match dims {} of {}", a_dims, a.sizes(), b_dims, b.sizes());
    right.labels[right_dims[i]] = left_dims[i];
  }
  Labels output;
  for (const int64_t label : join({left.labels, right.labels})) {
    if (!contains(left_dims, label)) output.push_back(label);
  }
  return contiguous(to_dtype(evaluate({left, right}, output), a.dtype()));
}

TRIVET_OP(tensordot_last, "tensordot(Tensor a, Tensor b, int dims) -> Tensor", internal,
          autocast(lower, widest)) {
  TRIVET_CHECK(dims >= 0 && dims <= std::min(a.dim(), b.dim()),
               "dims must be from 0 to the lower rank, got {} for {} and {}", dims, a.sizes(),
               b.sizes());
  return tensordot(a, b, consecutive(-dims, dims), all_dims(dims));
}

TRIVET_OP(inner, "inner(Tensor input, Tensor other) -> Tensor", function, method,
          autocast(lower, widest)) {
  if (input.dim() == 0 || other.dim() == 0) return input * other;
  TRIVET_CHECK(input.size(-1) == other.size(-1), "the last sizes must match, got {} and {}",
               input.sizes(), other.sizes());
  return tensordot(input, other, {-1}, {-1});
}

TRIVET_OP(kron, "kron(Tensor input, Tensor other) -> Tensor", function, method) {
  // Labels count from the right, so that the shorter tensor gains leading dims of size 1.
  Term coarse{input};
  Term fine{other};
  Labels interleaved;
  Shape sizes;
  for (int64_t dim = std::max(input.dim(), other.dim()); dim-- > 0;) {
    if (dim < input.dim()) coarse.labels.push_back(2 * dim);
    if (dim < other.dim()) fine.labels.push_back(2 * dim + 1);
    interleaved = join({interleaved, {2 * dim, 2 * dim + 1}});
    sizes.push_back(checked_product({coarse.size_of(2 * dim), fine.size_of(2 * dim + 1)}));
  }
  return reshape(arranged(coarse, interleaved) * arranged(fine, interleaved), sizes);
}

TRIVET_OP(bilinear,
          "bilinear(Tensor input1, Tensor input2, Tensor weight, Tensor? bias=None) -> Tensor",
          function, functional, autocast(inner, widest)) {
  check_rank(weight, "weight", 3);
  TRIVET_CHECK(input1.dim() > 0, "input1 needs a dim");
  const IntList batch = IntList(input1.sizes()).drop_last(1);
  check_sizes(input1, "input1", join({batch, {weight.size(1)}}));
  check_sizes(input2, "input2", join({batch, {weight.size(2)}}));
  check_sizes(bias, "bias", {weight.size(0)});
  const Tensor result = contiguous(einsum("...i,oij,...j->...o", {input1, weight, input2}));
  return bias.defined() ? result + bias : result;
}

}  // namespace trivet
