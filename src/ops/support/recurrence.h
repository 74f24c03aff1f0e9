#pragma once

// One direction of one recurrent layer, over a whole sequence.

#include <vector>

#include "ops/support/recurrent_cell.h"
#include "tensor/tensor.h"

namespace trivet {

// A sequence is a matrix with the rows of each step after those of the one before. Batch sizes
// never grow, and a step works on that many leading rows of the state.
struct Schedule {
  struct Step {
    int64_t first_row;
    int64_t batch;
  };

  Schedule(IntList batch_sizes, bool backwards);

  std::vector<Step> steps;  // in the order that they run
  bool reversed;
};

struct RecurrenceInputs {
  Tensor gates;   // [rows, gates * size]: the input's share of them
  Tensor weight;  // gives the hidden state's share
  Tensor bias;    // optional, and only for a cell that separates its gates
  Tensor hidden;  // the initial state, [batch, size]
  Tensor memory;
  Tensor projection;  // optional: maps each new hidden state to a smaller one
};

struct RecurrenceOutputs {
  Tensor sequence;  // the hidden state of every row
  Tensor hidden;    // the final state
  Tensor memory;
};

// The arguments have been checked.
RecurrenceOutputs run_recurrence(const RecurrentCell& cell, const Schedule& schedule,
                                 const RecurrenceInputs& inputs);

}  // namespace trivet
