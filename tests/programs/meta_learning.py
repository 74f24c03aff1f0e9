"""MAML, private gradients, an ensemble, a tangent kernel and pruning, with torch.func."""

import copy

import torch
from torch import nn
from torch.func import functional_call, grad, grad_and_value, jacrev, jvp, stack_module_state, vmap
from torch.nn.utils import prune
from torch.optim import Optimizer

torch.manual_seed(3)


class Lion(Optimizer):
    def __init__(self, params, lr=1e-3, betas=(0.9, 0.99)):
        super().__init__(params, {"lr": lr, "betas": betas})

    @torch.no_grad()
    def step(self, closure=None):
        for group in self.param_groups:
            beta1, beta2 = group["betas"]
            for p in filter(lambda p: p.grad is not None, group["params"]):
                state = self.state[p]
                if len(state) == 0:
                    state["exp_avg"] = torch.zeros_like(p, memory_format=torch.preserve_format)
                update = state["exp_avg"].mul(beta1).add(p.grad, alpha=1 - beta1)
                p.add_(update.sign_(), alpha=-group["lr"])
                state["exp_avg"].lerp_(p.grad, 1 - beta2)


def make_net():
    return nn.Sequential(nn.Linear(1, 8), nn.Tanh(), nn.Linear(8, 8), nn.ELU(), nn.Linear(8, 1))


def sample_tasks(tasks, shots):
    amplitude = torch.empty(tasks, 1, 1).uniform_(0.1, 2.0)
    phase = torch.distributions.Uniform(0, torch.pi).sample((tasks, 1, 1))
    x = torch.normal(0.0, 2.0, size=(tasks, 2 * shots, 1))
    return *x.chunk(2, 1), *(amplitude * torch.sin(x + phase)).chunk(2, 1)


net = make_net()
params = dict(net.named_parameters())


def predict(params, x):
    return functional_call(net, params, (x,))


def mse(params, x, y):
    return torch.mean((predict(params, x) - y) ** 2)


def adapted_loss(x_support, x_query, y_support, y_query):
    grads = grad(mse)(params, x_support, y_support)
    return mse({k: params[k] - 0.05 * grads[k] for k in params}, x_query, y_query)


optimizer = Lion(net.parameters(), lr=3e-3)
warmup = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: min(1.0, (step + 1) / 2))
for it in range(4):
    optimizer.zero_grad()
    loss = vmap(adapted_loss)(*sample_tasks(3, 5)).mean()
    loss.backward()
    optimizer.step()
    warmup.step()
    print("maml", it, loss.detach())

x, x_test, y, y_test = (t[0] for t in sample_tasks(1, 6))
frozen = {k: v.detach() for k, v in params.items()}
per_sample, losses = vmap(grad_and_value(mse), in_dims=(None, 0, 0))(frozen, x, y)
norms = torch.stack([g.flatten(1).norm(dim=1) for g in per_sample.values()]).norm(dim=0)
factor = (1.0 / (norms + 1e-6)).clamp(max=1.0)
private = {k: torch.einsum("i,i...", factor, g) for k, g in per_sample.items()}
print("per sample", norms, losses, private["4.bias"])

jacobians = vmap(jacrev(predict), (None, 0))(frozen, x)
kernel = sum(torch.tensordot(j.flatten(1), j.flatten(1), ([1], [1])) for j in jacobians.values())
print("tangent kernel", torch.linalg.svdvals(kernel)[:3])

direction = {k: torch.randn_like(v) for k, v in frozen.items()}
for _ in range(3):
    _, product = jvp(lambda p: grad(mse)(p, x, y), (frozen,), (direction,))
    length = torch.linalg.vector_norm(torch.cat([v.reshape(-1) for v in product.values()]))
    direction = {k: v / length for k, v in product.items()}
print("sharpness", length)
print("curvature", torch.func.hessian(lambda x: predict(frozen, x).sum())(x[0]))

members = [make_net() for _ in range(3)]
stacked, buffers = stack_module_state(members)
skeleton = copy.deepcopy(members[0]).to("meta")
predictions = torch.vmap(lambda p, b: functional_call(skeleton, (p, b), (x_test,)))(
    stacked, buffers
)
assert torch.allclose(predictions, torch.stack([m(x_test) for m in members]), atol=1e-5)
print("ensemble", *torch.std_mean(predictions.detach().squeeze(-1), dim=0))

layers = [(m, "weight") for m in net if isinstance(m, nn.Linear)]
prune.global_unstructured(layers, pruning_method=prune.L1Unstructured, amount=0.4)
print([name for name, _ in net.named_buffers()])
for module, name in layers:
    prune.remove(module, name)
    print(f"sparsity {100.0 * float(torch.sum(module.weight == 0)) / module.weight.nelement():.1f}")
print("pruned", nn.L1Loss()(net(x_test), y_test).detach())
