"""Finds the viscosity in Burgers' equation with a physics-informed network, Adam and L-BFGS."""

from collections import OrderedDict

import numpy as np
import torch
from torch.autograd.functional import hessian, jacobian

torch.set_default_dtype(torch.float64)
torch.set_printoptions(precision=5, sci_mode=False)
torch.manual_seed(1234)
np.random.seed(1234)


class Sine(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, frequency):
        ctx.save_for_backward(x)
        ctx.frequency = frequency
        return torch.sin(frequency * x)

    @staticmethod
    def backward(ctx, grad_output):
        (x,) = ctx.saved_tensors
        return grad_output * ctx.frequency * torch.cos(ctx.frequency * x), None


class Siren(torch.nn.Module):
    def forward(self, x):
        return Sine.apply(x, 1.5)


def D(u, x):
    return torch.autograd.grad(u, x, torch.ones_like(u), create_graph=True)[0]


class PhysicsInformedNN:
    def __init__(self, X, u, lb, ub):
        self.lb, self.ub = torch.tensor(lb), torch.tensor(ub)
        self.X, self.u = torch.from_numpy(X), torch.DoubleTensor(u)
        points = self.lb + (self.ub - self.lb) * torch.quasirandom.SobolEngine(2).draw(48)
        self.x = points[:, 0:1].clone().detach().requires_grad_(True)
        self.t = torch.tensor(points[:, 1:2].numpy(), requires_grad=True)
        layers = [("in", torch.nn.Linear(2, 10)), ("sine", Siren())]
        layers += [("hidden", torch.nn.Linear(10, 10)), ("norm", torch.nn.GroupNorm(1, 10))]
        layers += [("gelu", torch.nn.GELU()), ("out", torch.nn.Linear(10, 1))]
        self.dnn = torch.nn.Sequential(OrderedDict(layers))
        for m in self.dnn.modules():
            if isinstance(m, torch.nn.Linear):
                torch.nn.init.xavier_normal_(m.weight.data, gain=1.0)
                torch.nn.init.zeros_(m.bias.data)
        self.log_nu = torch.nn.Parameter(torch.tensor([-3.0], requires_grad=True))
        self.dnn.register_parameter("log_nu", self.log_nu)
        self.loss_function = torch.nn.MSELoss(reduction="mean")
        self.calls = 0

    def net(self, X):
        return self.dnn(2.0 * (X - self.lb) / (self.ub - self.lb) - 1.0)

    def residual(self):
        u = self.net(torch.cat([self.x, self.t], axis=1))
        u_x = D(u, self.x)
        return D(u, self.t) + u * u_x - torch.exp(self.log_nu) * D(u_x, self.x)

    def closure(self):
        self.optimizer.zero_grad()
        loss = self.loss_function(self.net(self.X), self.u) + self.residual().square().mean()
        loss.backward()
        self.calls += 1
        return loss

    def train(self):
        self.optimizer = torch.optim.Adam(self.dnn.parameters(), lr=0.01)
        decay = torch.optim.lr_scheduler.ExponentialLR(self.optimizer, gamma=0.9)
        for i in range(4):
            print(f"Adam {i}, Loss: {self.optimizer.step(self.closure).item():.5e}")
            decay.step()
        self.optimizer = torch.optim.LBFGS(
            self.dnn.parameters(),
            lr=1.0,
            max_iter=6,
            history_size=50,
            tolerance_grad=1e-9,
            tolerance_change=1.0 * np.finfo(float).eps,
            line_search_fn="strong_wolfe",
        )
        for _ in range(2):
            loss = self.optimizer.step(self.closure)
            print(f"L-BFGS after {self.calls} calls, Loss: {loss.item():.5e}")


def exact(x, t, nu=0.1):
    return 0.5 - 0.5 * np.tanh((x - 0.5 * t) / (4 * nu))


probe = torch.randn(3, requires_grad=True)
print("gradcheck", torch.autograd.gradcheck(Sine.apply, (probe, 1.5), eps=1e-6, atol=1e-4))
X = np.random.rand(40, 2) * [2, 1] - [1, 0]
model = PhysicsInformedNN(X, exact(X[:, :1], X[:, 1:]), np.array([-1.0, 0]), np.array([1.0, 1]))
model.train()
print("nu", model.log_nu.exp())

x, t = torch.linspace(-1, 1, 21), torch.arange(0, 1.01, 0.25)
grid = torch.cartesian_prod(x, t)
u = model.net(grid).detach().reshape(21, 5)
truth = exact(*np.asarray(grid).T).reshape(21, 5)
print(f"error {np.linalg.norm(u.numpy() - truth) / np.linalg.norm(truth):.5f}")
print("mass", torch.trapezoid(u, x, dim=0))
print("steepest", torch.gradient(u, spacing=(x,), dim=0)[0].min(dim=0).values)
print("drift", torch.diff(u, dim=1).abs().amax(0))
point = torch.tensor([0.1, 0.5])
print("jacobian", jacobian(model.net, point[None]).flatten())
print("hessian", hessian(lambda p: model.net(p[None]).sum(), point))
model.x.grad = None
model.residual().pow(2).sum().backward(inputs=[model.x])
print("refine at", model.x.grad.abs().squeeze().argsort(descending=True)[:5])
