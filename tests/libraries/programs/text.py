"""transformers and accelerate, with small random models."""

import tempfile
from functools import partial

import accelerate
import torch
import transformers
from recording import CASES, case, gradient_sizes
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSequenceClassification

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()

WORDS = ["[PAD]", "[UNK]", "[EOS]", *"abcdefghijklmnopqrstuvwxyz"]
SIZES = {"vocab_size": len(WORDS), "hidden_size": 32, "intermediate_size": 48}
SIZES |= {"num_hidden_layers": 2, "num_attention_heads": 4, "initializer_range": 0.2}
SIZES |= {"pad_token_id": 0, "bos_token_id": 2, "eos_token_id": 2}
NO_DROPOUT = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}


def make(kind, auto_class=AutoModelForCausalLM, **options):
    return auto_class.from_config(AutoConfig.for_model(kind, **SIZES, **options)).eval()


def llama(**options):
    return make("llama", num_key_value_heads=2, tie_word_embeddings=True, **options)


def classifier():
    return make("bert", AutoModelForSequenceClassification, **NO_DROPOUT)


def tokenizer():
    words = Tokenizer(models.WordLevel({word: i for i, word in enumerate(WORDS)}, "[UNK]"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=words, pad_token="[PAD]", eos_token="[EOS]", padding_side="left"
    )


def prompts():
    return tokenizer()(["a b c d e a b", "x y z"], padding=True, return_tensors="pt")


def learns(make_model):
    model, inputs = make_model(), prompts()
    output = model(**inputs, labels=inputs.input_ids)
    return output.logits, output.loss, gradient_sizes(model, output.loss)


for name, make_model in {
    "gpt2": partial(make, "gpt2"),
    "llama": llama,
    "llama_with_eager_attention": partial(llama, attn_implementation="eager"),
    "mixtral": partial(make, "mixtral", num_key_value_heads=2, num_local_experts=4),
    "bert": partial(make, "bert", transformers.AutoModelForMaskedLM),
    "t5": partial(make, "t5", transformers.AutoModelForSeq2SeqLM, decoder_start_token_id=0),
}.items():
    CASES[name] = partial(learns, make_model)


def generates(**options):
    return llama().generate(**prompts(), max_new_tokens=8, **options)


for name, options in {
    "greedily": {"repetition_penalty": 1.2, "no_repeat_ngram_size": 2},
    "by_sampling": {"do_sample": True, "top_k": 9, "top_p": 0.9, "temperature": 1.5},
    "with_beams": {"num_beams": 3, "num_return_sequences": 2},
    "with_sampled_beams": {"num_beams": 2, "do_sample": True},
    "with_a_static_cache": {"cache_implementation": "static"},
    "with_scores": {"return_dict_in_generate": True, "output_logits": True},
}.items():
    CASES[f"generates_{name}"] = partial(generates, **options)


@case
def saves_and_loads():
    model = llama()
    with tempfile.TemporaryDirectory() as folder:
        model.save_pretrained(folder, max_shard_size="20KB")
        loaded = AutoModelForCausalLM.from_pretrained(folder)
        halved = AutoModelForCausalLM.from_pretrained(folder, dtype="bfloat16", device_map="auto")
    is_tied = loaded.lm_head.weight is loaded.model.embed_tokens.weight
    loaded.resize_token_embeddings(40, mean_resizing=False)
    return is_tied, loaded(**prompts()).logits, str(halved(**prompts()).logits.dtype)


@case
def pipelines():
    label = transformers.pipeline("text-classification", classifier(), tokenizer=tokenizer())
    write = transformers.pipeline("text-generation", llama(), tokenizer=tokenizer())
    return label(["a b c", "d"], batch_size=2), write("a b", max_new_tokens=5)


@case
def loads_a_pickled_checkpoint():
    model = llama()
    with tempfile.TemporaryDirectory() as folder:
        model.config.save_pretrained(folder)
        torch.save(model.state_dict(), f"{folder}/pytorch_model.bin")
        return AutoModelForCausalLM.from_pretrained(folder)(**prompts()).logits


@case
def generates_with_a_draft():
    model, ids = llama(), prompts().input_ids[:1]
    drafts = [{"assistant_model": llama()}, {"prompt_lookup_num_tokens": 2}]
    return [model.generate(ids, max_new_tokens=8, **draft) for draft in drafts]


@case
def generates_when_compiled():
    model = llama()
    model.forward = torch.compile(model.forward)
    return [
        model.generate(**prompts(), max_new_tokens=4, cache_implementation=cache)
        for cache in ("dynamic", "static")
    ]


@case
def accelerates_a_loop():
    accelerate.utils.set_seed(1)
    accelerator = accelerate.Accelerator(gradient_accumulation_steps=2)
    model = classifier()
    collate = transformers.DataCollatorWithPadding(tokenizer())
    loader = torch.utils.data.DataLoader(labelled_rows(), 4, shuffle=True, collate_fn=collate)
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    model, optimizer, loader = accelerator.prepare(model, optimizer, loader)
    losses = []
    for batch in loader:
        with accelerator.accumulate(model):
            losses.append(model(**batch).loss)
            accelerator.backward(losses[-1])
            accelerator.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            optimizer.zero_grad()
    with tempfile.TemporaryDirectory() as folder:
        accelerator.load_state(accelerator.save_state(folder))
    return losses, accelerator.gather_for_metrics(losses[0].detach())


def labelled_rows():
    return [
        {"input_ids": torch.randint(3, len(WORDS), (3 + i % 4,)).tolist(), "labels": i % 2}
        for i in range(16)
    ]


@case
def trainer_reads_a_stream():
    class Stream(torch.utils.data.IterableDataset):
        def __iter__(self):
            return iter(labelled_rows())

    with tempfile.TemporaryDirectory() as folder:
        arguments = transformers.TrainingArguments(
            folder, max_steps=2, optim="adafactor", label_smoothing_factor=0.1, disable_tqdm=True
        )
        trainer = transformers.Trainer(
            classifier(), arguments, train_dataset=Stream(), processing_class=tokenizer()
        )
        return trainer.train().training_loss


@case
def trainer_trains_evaluates_and_resumes():
    rows = labelled_rows()

    def trainer(folder):
        arguments = transformers.TrainingArguments(
            folder,
            per_device_train_batch_size=2,
            gradient_accumulation_steps=2,
            gradient_checkpointing=True,
            max_steps=4,
            learning_rate=1e-3,
            logging_steps=1,
            save_steps=2,
            disable_tqdm=True,
        )
        return transformers.Trainer(
            classifier(), arguments, train_dataset=rows, processing_class=tokenizer()
        )

    with tempfile.TemporaryDirectory() as folder:
        whole, resumed = trainer(folder), trainer(folder)
        whole.train()
        resumed.train(f"{folder}/checkpoint-2")
        logs = [*whole.state.log_history, *resumed.state.log_history]
        steps = [(log["loss"], log["grad_norm"]) for log in logs if "loss" in log]
        return steps, resumed.evaluate(rows)["eval_loss"], whole.predict(rows).predictions
