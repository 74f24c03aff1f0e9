"""Published models on both frameworks, with PyTorch installed beside Trivet."""

import pytest
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError
from replay import IS_LONG
from side_by_side import assert_agreement, run_both

SMALLEST = "timm/resnet50.a1_in1k"
LARGER = [
    "google/vit-base-patch16-224",
    "google-bert/bert-base-uncased",
    "distilbert/distilgpt2",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "distilbert/distilbert-base-uncased",
]
is_long = pytest.mark.skipif(not IS_LONG, reason="downloads much: make test-libraries")


@pytest.mark.parametrize(
    "name", [SMALLEST, *(pytest.param(name, marks=is_long) for name in LARGER)]
)
def test_a_published_model_gives_pytorchs_answer(name, tmp_path):
    try:
        hf_hub_download(name, "model.safetensors")
    except (HfHubHTTPError, LocalEntryNotFoundError) as error:
        pytest.skip(f"the model hub cannot be reached for {name}: {error}")
    assert_agreement(*run_both(tmp_path, "pretrained", f"^{name}$"), relative=0, absolute=1e-3)
