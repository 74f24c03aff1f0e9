"""PPO with masked discrete actions, then soft actor-critic, on a point that must reach zero."""

import itertools
import random
from collections import deque, namedtuple
from copy import deepcopy

import numpy as np
import torch as th
from torch import nn
from torch.distributions import Independent, Normal, TransformedDistribution, kl_divergence
from torch.distributions.categorical import Categorical
from torch.distributions.transforms import TanhTransform
from torch.nn import functional as F
from torch.utils.data.sampler import BatchSampler, SubsetRandomSampler

random.seed(1)
np.random.seed(1)
th.manual_seed(1)
th.backends.cudnn.deterministic = True
th.set_num_threads(1)

Transition = namedtuple("Transition", "state action reward next_state done")
ENVS, STEPS, GAMMA = 4, 8, 0.95


class Points:
    def __init__(self):
        self.state = np.random.uniform(-1, 1, (ENVS, 2))

    def step(self, force):
        self.state[:, 1] += 0.3 * force
        self.state[:, 0] += 0.3 * self.state[:, 1]
        reward, done = -np.square(self.state).sum(1), np.abs(self.state[:, 0]) > 1.2
        self.state[done] = np.random.uniform(-1, 1, (done.sum(), 2))
        return self.state.copy(), reward, done


def layer_init(layer, std=2**0.5):
    th.nn.init.orthogonal_(layer.weight, std)
    th.nn.init.constant_(layer.bias, 0.0)
    return layer


def mlp(inputs, outputs, std=1.0):
    first = layer_init(nn.Linear(np.prod(inputs), 16))
    return nn.Sequential(first, nn.Tanh(), layer_init(nn.Linear(16, outputs), std=std))


def ppo():
    envs, actor, critic = Points(), mlp((2,), np.int64(3), 0.5), mlp((2,), 1)
    parameters = [*actor.parameters(), *critic.parameters()]
    optimizer = th.optim.Adam(parameters, lr=3e-3, eps=1e-5)

    def policy(x):
        allowed = th.stack([x[..., 1] > -1, th.ones(x.shape[:-1], dtype=bool), x[..., 1] < 1], -1)
        return Categorical(logits=th.where(allowed, actor(x), th.tensor(-1e8)))

    obs = th.zeros((STEPS, ENVS, 2))
    actions, logprobs, rewards, dones, values = (th.zeros((STEPS, ENVS)) for _ in range(5))
    next_obs = th.Tensor(envs.state)
    for update in range(2):
        optimizer.param_groups[0]["lr"] = 3e-3 * (1 - update / 2)
        for step in range(STEPS):
            obs[step] = next_obs
            with th.no_grad():
                distribution = policy(next_obs)
                actions[step] = action = distribution.sample()
                logprobs[step] = distribution.log_prob(action)
                values[step] = critic(next_obs).flatten()
            state, reward, done = envs.step(action.cpu().numpy() - 1)
            rewards[step] = th.tensor(reward).view(-1)
            next_obs, dones[step] = th.Tensor(state), th.Tensor(done)
        with th.no_grad():
            advantages, last, following = th.zeros_like(rewards), 0, critic(next_obs).reshape(1, -1)
            for t in reversed(range(STEPS)):
                delta = rewards[t] + GAMMA * following * (1.0 - dones[t]) - values[t]
                advantages[t] = last = delta + GAMMA * 0.9 * (1.0 - dones[t]) * last
                following = values[t]
            returns, before = (advantages + values).view(-1), policy(obs)
        clipped = []
        for batch in BatchSampler(SubsetRandomSampler(range(STEPS * ENVS)), 16, drop_last=False):
            x, advantage = obs.view(-1, 2)[batch], advantages.view(-1)[np.array(batch)]
            advantage = (advantage - advantage.mean()) / (advantage.std() + 1e-8)
            distribution = policy(x)
            ratio = (distribution.log_prob(actions.view(-1)[batch]) - logprobs.ravel()[batch]).exp()
            clipped += [((ratio - 1.0).abs() > 0.2).float().mean().item()]
            loss = th.max(-advantage * ratio, -advantage * th.clamp(ratio, 0.8, 1.2)).mean()
            loss += F.smooth_l1_loss(critic(x).squeeze(-1), returns[batch])
            loss -= 0.01 * distribution.entropy().mean()
            optimizer.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(parameters, max_norm=0.5)
            optimizer.step()
        kl = kl_divergence(before, policy(obs)).mean()
        print(f"ppo loss={loss.item():.4f} kl={kl.item():.5f} clipped={np.mean(clipped):.3f}")
        print("actions", th.bincount(actions.long().view(-1), minlength=3))


def sac():
    envs, actor = Points(), mlp((2,), 2)
    critics = nn.ModuleDict({name: mlp((3,), 1) for name in ("q1", "q2")})
    targets = deepcopy(critics).requires_grad_(False)
    log_alpha = th.tensor(np.log(0.2), requires_grad=True)
    actor_optimizer = th.optim.Adam([{"params": actor.parameters()}, {"params": log_alpha}], 1e-2)
    chained = itertools.chain(*(q.parameters() for q in critics.values()))
    critic_optimizer = th.optim.AdamW(chained, lr=1e-2, amsgrad=True)

    def act(state):
        mean, log_std = actor(state).split(1, dim=-1)
        normal = Normal(mean, log_std.clamp(-5, 0).exp())
        squashed = Independent(TransformedDistribution(normal, [TanhTransform(cache_size=1)]), 1)
        action = squashed.rsample()
        return action, squashed.log_prob(action)

    def q_values(networks, state, action):
        return th.cat([q(th.cat([state, action], 1)) for q in networks.values()], dim=1)

    memory = deque(maxlen=100)
    for step in range(6):
        state = envs.state.copy()
        action = act(th.as_tensor(state, dtype=th.float32))[0].detach().numpy()
        next_state, reward, done = envs.step(action[:, 0])
        memory.extend(map(Transition, state, action, reward, next_state, done))
        if len(memory) < 12:
            continue
        batch = Transition(*zip(*random.sample(list(memory), 12), strict=True))
        state, action = th.FloatTensor(np.array(batch.state)), th.tensor(np.stack(batch.action))
        reward, done = th.FloatTensor(batch.reward), th.BoolTensor(np.array(batch.done))
        next_state = th.from_numpy(np.vstack(batch.next_state)).type(th.FloatTensor)
        with th.no_grad():
            next_action, logp = act(next_state)
            future = q_values(targets, next_state, next_action).min(1).values
            future -= log_alpha.exp() * logp
            future[done] = 0.0
        q = q_values(critics, state, action)
        critic_loss = F.mse_loss(q, (reward + GAMMA * future).unsqueeze(1).expand_as(q))
        critic_optimizer.zero_grad()
        critic_loss.backward()
        nn.utils.clip_grad_value_(critics.parameters(), 1)
        critic_optimizer.step()
        action, logp = act(state)
        actor_loss = log_alpha.exp().detach() * logp - q_values(critics, state, action).amin(1)
        actor_optimizer.zero_grad()
        (actor_loss.mean() - (log_alpha * (logp.detach() - 1)).mean()).backward()
        actor_optimizer.step()
        for p, target in zip(critics.parameters(), targets.parameters(), strict=True):
            target.data.mul_(0.9).add_(p.data, alpha=0.1)
        print(f"sac {step} critic={critic_loss.item():.4f} actor={actor_loss.mean().item():.4f}")
    print("log alpha", log_alpha)
    print(f"target norm {nn.utils.parameters_to_vector(targets.parameters()).norm():.4f}")


ppo()
sac()
