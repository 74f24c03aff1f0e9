"""A 128-way cat, a Conv1d with one output position, and a 128-way split and stack, in MindTorch."""

import json

import mindspore as ms
import mindtorch.torch as torch
import mindtorch.torch.nn as nn
import numpy as np

ms.set_context(
    device_target="Ascend", device_id=4, ascend_config={"precision_mode": "allow_fp32_to_fp16"}
)


def draw(rng, *shape, scale=1.0):
    return torch.from_numpy((scale * rng.standard_normal(shape)).astype(np.float32))


def train(mode):
    ms.set_context(mode=mode)
    rng = np.random.default_rng(2)
    conv = nn.Conv1d(in_channels=2, out_channels=512, kernel_size=131)
    conv.load_state_dict({"weight": draw(rng, 512, 2, 131, scale=0.05), "bias": draw(rng, 512)})
    parts = [draw(rng, 128, 15, 2, 74), draw(rng, 128, 15, 2, 57)]
    ramp = torch.linspace(0, 2, 128).reshape(128, 1, 1)  # tells the 128 pieces apart
    optimizer = torch.optim.Adam(conv.parameters(), lr=0.01)

    def loss_and_output(parts):
        frames = torch.cat(parts, dim=3)
        rows = torch.cat([frames[i] for i in range(frames.size(0))], dim=0)
        output = torch.stack(torch.split(conv(rows).squeeze(-1), frames.size(1), dim=0), dim=0)
        return nn.L1Loss()(output * ramp, torch.zeros(*output.shape)), output

    with_gradients = ms.ops.value_and_grad(
        loss_and_output, None, optimizer.parameters, has_aux=True
    )
    losses = []
    for _ in range(3):
        (loss, output), gradients = with_gradients(parts)
        optimizer(gradients)
        losses.append(float(f"{loss}"))
    sizes = [float(np.abs(gradient.asnumpy()).mean() * 1e4) for gradient in gradients]
    return {"shape": list(output.shape), "losses": losses, "gradient_sizes": sizes}


print(json.dumps({"eager": train(ms.PYNATIVE_MODE), "graph": train(ms.GRAPH_MODE)}))
