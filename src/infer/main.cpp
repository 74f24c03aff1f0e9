// `trivet-infer`: runs a MindIR or ONNX model without Python.

#include <charconv>
#include <cstdio>
#include <filesystem>

#include "base/thread_pool.h"
#include "infer/npy.h"
#include "model/files/load_model.h"
#include "model/runner.h"
#include "ops/copy.h"
#include "tensor/modes.h"

namespace trivet::infer {
namespace {

constexpr const char* kUsage =
    "usage: trivet-infer MODEL INPUT.npy... -o OUTPUT.npy [-o OUTPUT.npy]... [--threads N]\n";
constexpr const char* kHelp = R"(
Runs a MindIR or ONNX model on the CPU, with one array for each of its inputs.

options:
  -o, --output FILE  where the next of the model's outputs goes
  --threads N        default: OMP_NUM_THREADS, or else every core that may be used
  --version          print the version
  -h, --help         print this text
)";

struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Request {
  std::vector<std::string> files;  // the model, then its inputs
  std::vector<std::string> outputs;
  std::optional<int> threads;
  std::string text_to_print;  // instead of running
};

int positive_number(const std::string& text) {
  int number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error == std::errc() && *end == '\0' && number > 0) return number;
  throw UsageError(fmt::format("--threads takes a positive number, got '{}'", text));
}

// An output may replace neither a file that is read nor another output.
void check_outputs_apart(const Request& request) {
  namespace fs = std::filesystem;
  std::error_code unknown;  // a pipe, or a path that will be refused when it is opened
  std::vector<std::string> taken = request.files;
  for (const std::string& output : request.outputs) {
    if (fs::is_other(output, unknown)) continue;
    const fs::path target = fs::weakly_canonical(fs::absolute(output, unknown), unknown);
    for (const std::string& file : taken) {
      if (!target.empty() && target == fs::weakly_canonical(fs::absolute(file, unknown), unknown))
        throw UsageError(fmt::format("-o {} would overwrite {}", output, file));
    }
    taken.push_back(output);
  }
}

Request parse(const std::vector<std::string>& words) {
  Request request;
  for (auto word = words.begin(); word != words.end(); ++word) {
    const size_t equals = word->starts_with("--") ? word->find('=') : std::string::npos;
    const std::string option = word->substr(0, equals);
    const auto value = [&] {
      if (equals != std::string::npos) return word->substr(equals + 1);
      if (word + 1 == words.end()) throw UsageError(*word + " needs a value");
      return *++word;
    };
    if (*word == "-h" || *word == "--help") return {.text_to_print = std::string(kUsage) + kHelp};
    if (*word == "--version") return {.text_to_print = "trivet-infer " TRIVET_VERSION "\n"};
    if (option == "-o" || option == "--output") {
      request.outputs.push_back(value());
    } else if (option == "--threads") {
      request.threads = positive_number(value());
    } else if (word->starts_with('-')) {
      throw UsageError(fmt::format("there is no option '{}'", *word));
    } else {
      request.files.push_back(*word);
    }
  }
  if (request.files.empty()) throw UsageError("the model is missing");
  if (request.outputs.empty()) throw UsageError("-o is missing");
  check_outputs_apart(request);
  return request;
}

// NumPy makes float64 unless told otherwise, and cannot make bfloat16.
void match_precision(const model::Model& model, std::vector<Tensor>& inputs) {
  for (size_t i = 0; i < std::min(inputs.size(), model.inputs.size()); ++i) {
    const DType wanted = model.type(model.inputs[i].value).dtype;
    if (is_floating(wanted) && is_floating(inputs[i].dtype()))
      inputs[i] = to_dtype(inputs[i], wanted);
  }
}

void infer(const Request& request) {
  if (request.threads) set_thread_count(*request.threads);
  const NoGrad no_grad;
  const model::Runner runner(model::load_model(request.files.front()));
  const std::vector<model::Output>& declared = runner.model().outputs;
  TRIVET_CHECK(request.outputs.size() <= declared.size(),
               "-o is given {} times, but the model's outputs are only {}", request.outputs.size(),
               declared.size());
  std::vector<Tensor> inputs;
  for (size_t i = 1; i < request.files.size(); ++i) inputs.push_back(load_npy(request.files[i]));
  match_precision(runner.model(), inputs);

  const std::vector<Tensor> results = runner(inputs);
  for (size_t i = 0; i < results.size(); ++i) {
    if (i < request.outputs.size()) {
      save_npy(results[i], request.outputs[i]);
    } else {
      fmt::print(stderr, "trivet-infer: the output '{}' has no -o, and is not saved\n",
                 declared[i].name);
    }
  }
}

int run(const std::vector<std::string>& words) {
  try {
    const Request request = parse(words);
    request.text_to_print.empty() ? infer(request) : fmt::print("{}", request.text_to_print);
    return 0;
  } catch (const UsageError& error) {
    fmt::print(stderr, "{}trivet-infer: {}\n", kUsage, error.what());
    return 2;
  } catch (const std::exception& error) {
    fmt::print(stderr, "trivet-infer: {}\n", error.what());
    return 1;
  }
}

}  // namespace
}  // namespace trivet::infer

int main(int count, char** words) { return trivet::infer::run({words + 1, words + count}); }
