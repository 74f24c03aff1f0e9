"""Published models, by name. A case imports its library, since each takes seconds."""

from functools import partial

import numpy as np
import torch
from PIL import Image
from recording import CASES

SENTENCES = ["The capital of France is [MASK].", "A short [MASK].", "Rain fell all [MASK] long."]


def photograph():
    return Image.fromarray(np.random.randint(0, 256, (12, 16, 3), np.uint8)).resize((400, 300))


def tokenized(name, text, **options):
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(name)(text, return_tensors="pt", **options)


def timm_scores(name):
    import timm

    model = timm.create_model(f"hf_hub:{name}", pretrained=True).eval()
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    return model(prepare(photograph())[None])


def image_scores(name):
    from transformers import AutoImageProcessor, AutoModelForImageClassification

    inputs = AutoImageProcessor.from_pretrained(name)(photograph(), return_tensors="pt")
    return AutoModelForImageClassification.from_pretrained(name)(**inputs).logits


def masked_word_scores(name):
    from transformers import AutoModelForMaskedLM

    model = AutoModelForMaskedLM.from_pretrained(name)
    return model(**tokenized(name, SENTENCES, padding=True)).logits


def greedy_tokens(name):
    from transformers import AutoModelForCausalLM

    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    inputs = tokenized(name, "The history of ships")
    return model.generate(**inputs, max_new_tokens=64, do_sample=False).tolist()


def fine_tuning_losses(name):
    from transformers import AutoModelForSequenceClassification

    no_dropout = {"dropout": 0.0, "attention_dropout": 0.0, "seq_classif_dropout": 0.0}
    model = AutoModelForSequenceClassification.from_pretrained(name, **no_dropout)
    inputs = tokenized(name, SENTENCES, padding=True)
    optimizer = torch.optim.AdamW(model.train().parameters(), 5e-5)
    losses = []
    for _ in range(5):
        losses.append(model(**inputs, labels=torch.tensor([0, 1, 0])).loss)
        losses[-1].backward()
        optimizer.step()
        optimizer.zero_grad()
    return losses


for name, function in {
    "timm/resnet50.a1_in1k": timm_scores,
    "google/vit-base-patch16-224": image_scores,
    "google-bert/bert-base-uncased": masked_word_scores,
    "distilbert/distilgpt2": greedy_tokens,
    "HuggingFaceTB/SmolLM2-135M-Instruct": greedy_tokens,
    "distilbert/distilbert-base-uncased": fine_tuning_losses,
}.items():
    CASES[name] = partial(function, name)
