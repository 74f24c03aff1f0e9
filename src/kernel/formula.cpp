#include "kernel/formula.h"

#include <atomic>

#include "kernel/expression.h"

namespace trivet {
namespace {

// Fills a slot at first use. It takes no lock, so it is safe across a fork too.
template <class T, class Make>
T* cached(std::atomic<T*>& slot, const Make& make) {
  T* known = slot.load(std::memory_order_acquire);
  if (known != nullptr) return known;
  T* made = new T(make());
  if (slot.compare_exchange_strong(known, made)) return made;
  delete made;
  return known;
}

}  // namespace

struct Formula::Body {
  explicit Body(Expression traced)
      : expression(std::move(traced)),
        is_read(expression.input_count),
        derivatives(expression.input_count) {
    const std::vector<bool> live = expression.live_terms();
    for (size_t at = 0; at < live.size(); ++at) {
      const Expression::Term& term = expression.terms[at];
      if (live[at] && term.opcode == Opcode::kLoad) is_read[term.operands[0]] = true;
    }
  }

  Expression expression;
  std::vector<bool> is_read;
  std::array<std::atomic<Program*>, kDTypeCount> programs{};
  std::vector<std::atomic<Body*>> derivatives;
};

Formula::Formula(int input_count, FunctionRef<Values(List<Value> inputs)> build)
    : body_(new Body(Expression::trace(input_count, build))) {}

int Formula::input_count() const { return body_->expression.input_count; }

bool Formula::reads(int input) const { return body_->is_read[input]; }

bool Formula::returns(int input) const {
  // The inputs are the first terms.
  const std::vector<int>& outputs = body_->expression.outputs;
  return outputs.size() == 1 && outputs[0] == input;
}

const Program& Formula::program(DType dtype) const {
  const DType type = compute_dtype(dtype);
  return *cached(body_->programs[static_cast<int>(type)],
                 [&] { return compile(body_->expression, type); });
}

Formula Formula::derivative(int input) const {
  return Formula(
      cached(body_->derivatives[input], [&] { return differentiate(body_->expression, input); }));
}

}  // namespace trivet
