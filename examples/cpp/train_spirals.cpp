// Trains a small network to tell three interleaved spirals apart, with no Python involved.

#include <fmt/core.h>
#include <trivet/trivet.h>

#include <cmath>
#include <numbers>
#include <vector>

namespace {

using trivet::Tensor;

constexpr int64_t kClasses = 3;
constexpr int64_t kHidden = 64;
constexpr int kSteps = 600;

struct Samples {
  Tensor points;
  Tensor labels;
};

Samples draw_spirals(int64_t count) {
  const Tensor labels = trivet::remainder(trivet::arange(count), kClasses);
  const Tensor radius = 0.3 + 1.7 * trivet::rand({count});
  const Tensor angle =
      2 * std::numbers::pi / kClasses * labels + 2 * radius + 0.2 * trivet::randn({count});
  return {trivet::stack({radius * cos(angle), radius * sin(angle)}, 1), labels};
}

struct Dense {
  Dense(int64_t inputs, int64_t outputs)
      : weight(trivet::randn({outputs, inputs}) * std::sqrt(2.0 / inputs)),
        bias(trivet::zeros({outputs})) {
    set_requires_grad(weight, true);
    set_requires_grad(bias, true);
  }

  Tensor operator()(const Tensor& x) const { return linear(x, weight, bias); }

  Tensor weight;
  Tensor bias;
};

struct Network {
  Tensor operator()(const Tensor& x) const { return last(relu(middle(relu(first(x))))); }

  std::vector<Tensor> parameters() const {
    return {first.weight, first.bias, middle.weight, middle.bias, last.weight, last.bias};
  }

  Dense first{2, kHidden};
  Dense middle{kHidden, kHidden};
  Dense last{kHidden, kClasses};
};

void train(const Network& network) {
  const std::vector<Tensor> parameters = network.parameters();
  std::vector<Tensor> velocities;
  velocities.reserve(parameters.size());
  for (const Tensor& parameter : parameters) velocities.push_back(zeros_like(parameter));

  for (int step = 1; step <= kSteps; ++step) {
    const auto [points, labels] = draw_spirals(128);
    const Tensor loss = cross_entropy(network(points), labels);
    trivet::sgd_step(parameters, trivet::grad({loss}, parameters), velocities, /*lr=*/0.05,
                     /*momentum=*/0.9);
    if (step % 100 == 0) fmt::print("step {}: loss {:.4f}\n", step, tensor_item(loss).to_double());
  }
}

double accuracy(const Network& network) {
  const trivet::NoGrad no_grad;
  const auto [points, labels] = draw_spirals(3000);
  return tensor_item(sum(argmax(network(points), 1) == labels)).to_double() / labels.numel();
}

}  // namespace

int main() {
  trivet::default_generator()->manual_seed(0);
  const Network network;
  train(network);
  const double score = accuracy(network);
  fmt::print("accuracy on new points: {:.1f}%\n", 100 * score);
  return score > 0.95 ? 0 : 1;
}
