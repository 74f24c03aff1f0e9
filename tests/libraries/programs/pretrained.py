"""Published models, by name."""

import numpy as np
import torch
import transformers
from PIL import Image
from recording import case, main
from transformers import AutoTokenizer

SENTENCES = ["The capital of France is [MASK].", "A short [MASK].", "Rain fell all [MASK] long."]


def photograph():
    return Image.fromarray(np.random.randint(0, 256, (12, 16, 3), np.uint8)).resize((400, 300))


def timm_scores(name):
    import timm

    model = timm.create_model(f"hf_hub:{name}", pretrained=True).eval()
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    return model(prepare(photograph())[None])


@case
def resnet50():
    return timm_scores("timm/resnet50.a1_in1k")


@case
def vit():
    name = "google/vit-base-patch16-224"
    inputs = transformers.AutoImageProcessor.from_pretrained(name)(
        photograph(), return_tensors="pt"
    )
    return transformers.AutoModelForImageClassification.from_pretrained(name)(**inputs).logits


@case
def masked_bert():
    name = "google-bert/bert-base-uncased"
    inputs = AutoTokenizer.from_pretrained(name)(SENTENCES, padding=True, return_tensors="pt")
    return transformers.AutoModelForMaskedLM.from_pretrained(name)(**inputs).logits


def greedy_tokens(name):
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    inputs = AutoTokenizer.from_pretrained(name)("The history of ships", return_tensors="pt")
    return model.generate(**inputs, max_new_tokens=64, do_sample=False).tolist()


@case
def distilgpt2():
    return greedy_tokens("distilbert/distilgpt2")


@case
def smollm2():
    return greedy_tokens("HuggingFaceTB/SmolLM2-135M-Instruct")


@case
def distilbert_fine_tuning():
    name = "distilbert/distilbert-base-uncased"
    no_dropout = {"dropout": 0.0, "attention_dropout": 0.0, "seq_classif_dropout": 0.0}
    model = transformers.AutoModelForSequenceClassification.from_pretrained(name, **no_dropout)
    inputs = AutoTokenizer.from_pretrained(name)(SENTENCES, padding=True, return_tensors="pt")
    optimizer = torch.optim.AdamW(model.train().parameters(), 5e-5)
    losses = []
    for _ in range(5):
        losses.append(model(**inputs, labels=torch.tensor([0, 1, 0])).loss)
        losses[-1].backward()
        optimizer.step()
        optimizer.zero_grad()
    return losses


main()
