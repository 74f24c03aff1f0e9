"""Times greedy generation by transformers under Trivet and under PyTorch, turn about.

python bench/generate.py [--trivet build/bin/trivet] [--dtype bfloat16] [MODEL...]
"""

import argparse
import json
import statistics
import subprocess
import sys
import time

MODELS = ["distilbert/distilgpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"]
PROMPT = "The history of sailing ships begins on the rivers of the ancient world, where"


def serve(name, dtype, tokens):
    """Generates once for each line of the input."""
    from transformers import AutoModelForCausalLM, AutoTokenizer, logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    model = AutoModelForCausalLM.from_pretrained(name, dtype=dtype)
    inputs = AutoTokenizer.from_pretrained(name)(PROMPT, return_tensors="pt")
    for _ in sys.stdin:
        start = time.perf_counter()
        ids = model.generate(
            **inputs, do_sample=False, min_new_tokens=tokens, max_new_tokens=tokens
        )
        print(json.dumps([ids.tolist(), time.perf_counter() - start]), flush=True)


def generate(server):
    print(file=server.stdin, flush=True)
    if not (answer := server.stdout.readline()):
        sys.exit(f"{server.args[0]} failed")
    return json.loads(answer)


def compare(name, options):
    program = [__file__, "--serve", name, f"--dtype={options.dtype}", f"--tokens={options.tokens}"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        subprocess.Popen([options.trivet, "run", *program], **pipes) as trivet,
        subprocess.Popen([sys.executable, *program], **pipes) as torch,
    ):
        warm_up, *rounds = [(generate(trivet), generate(torch)) for _ in range(options.rounds + 1)]
    ours, theirs = (
        statistics.median(seconds for _, seconds in runs) * 1000 / options.tokens
        for runs in zip(*rounds, strict=True)
    )
    same = "the same" if warm_up[0][0] == warm_up[1][0] else "different"
    print(f"| {name} | {ours:.1f} | {theirs:.1f} | {theirs / ours:.2f} | {same} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("models", nargs="*", default=MODELS)
    parser.add_argument("--trivet", default="trivet", help="the command")
    parser.add_argument("--dtype", default="float32")
    parser.add_argument("--tokens", type=int, default=32)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--serve", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve:
        return serve(options.models[0], options.dtype, options.tokens)
    print("| Model | Trivet, ms a token | PyTorch | Speed-up | Tokens |\n|---|---|---|---|---|")
    for name in options.models:
        compare(name, options)


if __name__ == "__main__":
    main()
