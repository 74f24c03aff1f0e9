"""Trains with transformers' Trainer, on batches of 16 in all, and saves the weights."""

import os

import torch
from transformers import BertConfig, BertForSequenceClassification, Trainer, TrainingArguments

size = int(os.environ.get("WORLD_SIZE", 1))
torch.manual_seed(0)
sizes = {"vocab_size": 50, "hidden_size": 24, "intermediate_size": 16, "num_hidden_layers": 1}
config = BertConfig(**sizes, hidden_dropout_prob=0.0, attention_probs_dropout_prob=0.0)
model = BertForSequenceClassification(config)
data = [{"input_ids": torch.randint(50, (8,)), "labels": row % 2} for row in range(48)]
arguments = TrainingArguments(
    "checkpoints",
    per_device_train_batch_size=8 // size,
    gradient_accumulation_steps=2,
    num_train_epochs=1,
    optim="sgd",
    learning_rate=0.1,
    average_tokens_across_devices=False,
    use_cpu=True,
    report_to=[],
)
trainer = Trainer(model, arguments, train_dataset=data)
trainer.train()
assert trainer.accelerator.num_processes == size
if trainer.is_world_process_zero():
    torch.save(model.state_dict(), f"{size}.pt")
