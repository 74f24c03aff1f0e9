"""Prints the float32 error of ResNet-50's 3x3 convolutions, where Trivet uses Winograd.

Errors are against PyTorch's float64 result, and relative to that result's root mean square.
"""

import numpy as np
import torch

import trivet

LAYERS = [(64, 56), (128, 28), (256, 14), (512, 7)]  # channels, and the image's side


def output_and_gradients(framework, arrays):
    image, weight, gradient = (framework.tensor(array, requires_grad=True) for array in arrays)
    output = framework.nn.functional.conv2d(image, weight, padding=1)
    output.backward(gradient)
    return [tensor.detach().numpy() for tensor in (output, image.grad, weight.grad)]


def main() -> None:
    rng = np.random.default_rng(0)
    errors = {torch: [], trivet: []}
    for channels, side in LAYERS:
        image = (8, channels, side, side)
        shapes = [image, (channels, channels, 3, 3), image]
        arrays = [rng.standard_normal(shape, dtype=np.float32) for shape in shapes]
        exact = output_and_gradients(torch, [array.astype(np.float64) for array in arrays])
        for framework, found in errors.items():
            for right, result in zip(exact, output_and_gradients(framework, arrays), strict=True):
                error = (result - right) / np.sqrt(np.mean(right**2))
                found.append((np.sqrt(np.mean(error**2)), np.abs(error).max()))
    print("| | RMS error | Worst error |\n|---|---|---|")
    for framework, found in errors.items():
        typical, worst = np.transpose(found)
        print(
            f"| {framework.__name__} | {typical.min():.1e} to {typical.max():.1e} "
            f"| {worst.max():.1e} |"
        )


if __name__ == "__main__":
    main()
