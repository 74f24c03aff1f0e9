// An op's body computes with plain integers, so it is traced in every probe. An argument that
// differs between the traces is then written in terms of the sizes at hand, by the simplest formula
// that gives it in all of them.

#include "model/composite.h"

#include <algorithm>

#include "kernel/host.h"
#include "model/probes.h"
#include "model/tracer.h"

namespace trivet::model {
namespace {

// A number in each trace.
using Samples = std::vector<int64_t>;

// A dynamic size of a value or, without a dim, a computed argument.
struct KnownSize {
  ValueId value;
  std::optional<int64_t> dim;
  Samples samples;

  Term term() const { return dim ? Term(value).size(*dim) : Term(value); }
};

bool is_constant(const Samples& samples) {
  return std::ranges::count(samples, samples.front()) == std::ssize(samples);
}

// y = x * times / over + plus.
struct Line {
  static std::optional<Line> through(const Samples& x, const Samples& y) {
    const auto other = std::ranges::find_if(x, [&](int64_t item) { return item != x.front(); });
    if (other == x.end()) return std::nullopt;
    int64_t rise = y[other - x.begin()] - y.front();
    int64_t run = *other - x.front();
    if (run < 0) std::tie(rise, run) = std::pair(-rise, -run);
    if (rise == 0 || (rise % run != 0 && run % rise != 0)) return std::nullopt;
    Line line =
        rise % run == 0 ? Line{rise / run, 1} : Line{rise < 0 ? -1 : 1, run / std::abs(rise)};
    line.plus = y.front() - line.at(x.front());
    for (size_t i = 0; i < x.size(); ++i) {
      if (x[i] % line.over != 0 || line.at(x[i]) != y[i]) return std::nullopt;
    }
    // Two points lie on some line whatever they are.
    if (line.plus != 0 && std::set(x.begin(), x.end()).size() < 3) return std::nullopt;
    return line;
  }

  int64_t at(int64_t x) const { return x / over * times + plus; }
  Term of(const Term& x) const { return floor_divided(x, over) * times + plus; }

  int64_t times;
  int64_t over;
  int64_t plus = 0;
};

class Expansion {
 public:
  Expansion(const Node& node, Probes& probes) : node_(node), probes_(probes) {
    for (Probe& probe : probes.all()) {
      if (!probe.is_degenerate) traces_.push_back(trace_in(probe));
    }
    const auto same_call = [](const Node& a, const Node& b) {
      return a.op == b.op && a.results == b.results && a.operands() == b.operands();
    };
    for (const Model& trace : traces_) {
      if (!std::ranges::equal(trace.nodes, traces_.front().nodes, same_call)) {
        throw NotFixed("the ops that it is made of depend on a dynamic size");
      }
    }
  }

  Terms emit() {
    const Model& trace = traces_.front();
    std::map<ValueId, ValueId> outer{{kNoValue, kNoValue}};
    for (size_t i = 0; i < trace.inputs.size(); ++i) {
      outer[trace.inputs[i].value] = tensors_[i];
      add_sizes_of(tensors_[i]);
    }
    for (const ValueId number : numbers_) add_number(number);
    for (size_t i = 0; i < trace.nodes.size(); ++i) {
      Node inner = trace.nodes[i];
      inner.replace_operands([&](ValueId value) { return outer.at(value); });
      for (size_t k = 0; k < inner.arguments.size(); ++k) generalize(i, k, inner.arguments[k]);
      const std::vector<ValueId> results = Emitter::current().add(std::move(inner));
      for (size_t k = 0; k < results.size(); ++k) {
        outer[trace.nodes[i].results.at(k)] = results[k];
        if (results[k] != kNoValue) add_sizes_of(results[k]);
      }
    }
    Terms results;
    for (const Output& output : trace.outputs) results.emplace_back(outer.at(output.value));
    return results;
  }

 private:
  Model trace_in(Probe& probe) {
    const Unobserved unobserved;
    Tracer tracer;
    std::map<ValueId, Tensor> examples;
    tensors_.clear();
    const auto example = [&](ValueId value) {
      const auto [entry, is_new] = examples.try_emplace(value);
      if (is_new) {
        const Tensor like = probes_.tensor(probe, value);
        entry->second = Tensor::empty(like.sizes(), like.dtype(), kMeta);
        tracer.add_input({}, entry->second);
        tensors_.push_back(value);
      }
      return entry->second;
    };
    const auto numbers = [&](ValueId value) {
      numbers_.insert(value);
      return probes_.elements(probe, value);
    };
    try {
      tracer.record_composite(Emitter::current().model(), node_, {example, numbers, kMeta});
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kNotImplemented) throw;
      throw NoComposite();  // also where the body reads elements
    }
    return tracer.model();
  }

  void add_variable(ValueId value, std::optional<int64_t> dim, FunctionRef<int64_t(Probe&)> read) {
    Samples samples;
    for (Probe& probe : probes_.all()) {
      if (!probe.is_degenerate) samples.push_back(read(probe));
    }
    if (!is_constant(samples) &&
        std::ranges::count(variables_, samples, &KnownSize::samples) == 0) {
      variables_.push_back({value, dim, std::move(samples)});
    }
  }

  void add_sizes_of(ValueId value) {
    for (int64_t dim = 0; dim < Term(value).rank(); ++dim) {
      add_variable(value, dim,
                   [&](Probe& probe) { return probes_.tensor(probe, value).size(dim); });
    }
  }

  void add_number(ValueId value) {
    const Term number = value;
    if (!is_integer(number.dtype())) return;
    for (const Term& item : number.items()) {
      add_variable(item.value(), {}, [&](Probe& probe) {
        return read_scalar(probes_.elements(probe, item.value()).operand()).to_int();
      });
    }
  }

  void generalize(size_t node, size_t index, Argument& argument) const {
    if (!std::holds_alternative<Boxed>(argument)) return;
    std::vector<const Boxed*> boxes;
    for (const Model& trace : traces_) {
      const auto* box = std::get_if<Boxed>(&trace.nodes[node].arguments[index]);
      if (box == nullptr || box->index() != std::get<Boxed>(argument).index()) give_up();
      boxes.push_back(box);
    }
    if (const auto* first = std::get_if<Shape>(boxes.front())) {
      Terms items;
      for (size_t i = 0; i < first->size(); ++i) {
        Samples samples;
        for (const Boxed* box : boxes) {
          if (std::get<Shape>(*box).size() != first->size()) give_up();
          samples.push_back(std::get<Shape>(*box)[i]);
        }
        items.push_back(formula_for(samples));
      }
      if (std::ranges::all_of(items, &Term::is_fixed)) return;
      auto& integers = argument.emplace<std::vector<Int>>();
      for (const Term& item : items) {
        integers.push_back(item.is_fixed() ? Int(item.integer()) : Int(item.value()));
      }
    } else if (const std::optional<Scalar> number = to_number(*boxes.front())) {
      const auto is_same = [&](const Boxed* box) {
        return to_string(*to_number(*box)) == to_string(*number);
      };
      if (std::ranges::all_of(boxes, is_same)) return;
      Samples samples;
      for (const Boxed* box : boxes) {
        const Scalar sample = *to_number(*box);
        if (!(std::abs(sample.to_double()) < 0x1p53)) give_up();
        samples.push_back(static_cast<int64_t>(sample.to_double()));
        if (!sample.equals(static_cast<double>(samples.back()))) give_up();
      }
      argument = formula_for(samples).argument();
    }
  }

  Term formula_for(const Samples& wanted) const {
    if (is_constant(wanted)) return wanted.front();
    for (const KnownSize& variable : variables_) {
      if (variable.samples == wanted) return variable.term();
    }
    for (size_t factors = 1; factors <= kMostFactors; ++factors) {
      const Term found = product_for(wanted, Samples(wanted.size(), 1), {}, factors);
      if (!found.is_none()) return found;
    }
    for (const KnownSize& a : variables_) {
      for (const KnownSize& b : variables_) {
        for (const int64_t sign : {1, -1}) {
          Samples sum = a.samples;
          for (size_t i = 0; i < sum.size(); ++i) sum[i] += sign * b.samples[i];
          if (const auto line = Line::through(sum, wanted))
            return line->of(a.term() + b.term() * sign);
        }
      }
    }
    give_up();
  }

  // A line through the product of the `chosen` variables and `left` more; None if there is none.
  Term product_for(const Samples& wanted, const Samples& product,
                   std::vector<const KnownSize*> chosen, size_t left) const {
    if (left == 0) {
      const std::optional<Line> line = Line::through(product, wanted);
      if (!line) return {};
      Terms factors;
      for (const KnownSize* variable : chosen) factors.push_back(variable->term());
      return line->of(product_of(factors));
    }
    const KnownSize* next = chosen.empty() ? variables_.data() : chosen.back();
    chosen.push_back(nullptr);
    for (; next != variables_.data() + variables_.size(); ++next) {
      Samples larger = product;
      bool overflows = false;
      for (size_t i = 0; i < larger.size(); ++i) {
        overflows |= __builtin_mul_overflow(larger[i], next->samples[i], &larger[i]);
      }
      chosen.back() = next;
      const Term found = overflows ? Term() : product_for(wanted, larger, chosen, left - 1);
      if (!found.is_none()) return found;
    }
    return {};
  }

  [[noreturn]] static void give_up() {
    throw NotFixed("the ops that it is made of take numbers that depend on a dynamic size");
  }

  static constexpr size_t kMostFactors = 3;

  const Node& node_;
  Probes& probes_;
  std::vector<Model> traces_;
  std::vector<ValueId> tensors_;  // the operands for which each trace has an input
  std::set<ValueId> numbers_;
  std::vector<KnownSize> variables_;
};

}  // namespace

Terms emit_composite(const Node& node, Probes& probes) {
  // Nothing is drawn for a tensor without memory, so the body would seem to give zeros.
  if (node.takes("generator")) throw NotFixed("it draws random numbers");
  return Expansion(node, probes).emit();
}

}  // namespace trivet::model
