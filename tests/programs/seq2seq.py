"""Reverses strings with a packed bidirectional encoder, attention and beam search."""

import random

import torch
import torch.nn as nn
import torch.nn.functional as F
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence, pad_sequence
from torch.utils.data import DataLoader, random_split

PAD, SOS, EOS, VOCAB, HIDDEN = 0, 1, 2, 9, 12
SEED = 1234
random.seed(SEED)
torch.manual_seed(SEED)
torch.cuda.manual_seed_all(SEED)


def collate(pairs):
    sources, targets = zip(*pairs, strict=True)
    lengths = torch.as_tensor([len(s) for s in sources])
    return pad_sequence(sources, padding_value=PAD), lengths, pad_sequence(list(targets))


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(VOCAB, HIDDEN, padding_idx=PAD)
        self.rnn = nn.GRU(HIDDEN, HIDDEN, num_layers=2, bidirectional=True)
        self.bridge = nn.Bilinear(HIDDEN, HIDDEN, HIDDEN)
        layer = nn.TransformerEncoderLayer(HIDDEN, 2, 16, dropout=0.0, activation="gelu")
        self.mixer = nn.TransformerEncoder(layer, 1, enable_nested_tensor=False)

    def forward(self, source, lengths):
        self.rnn.flatten_parameters()
        packed = pack_padded_sequence(self.embedding(source), lengths.cpu(), enforce_sorted=False)
        packed, hidden = self.rnn(packed)
        outputs, _ = pad_packed_sequence(packed, total_length=source.size(0))
        outputs = outputs[:, :, :HIDDEN] + outputs[:, :, HIDDEN:]
        outputs = self.mixer(outputs, src_key_padding_mask=source.eq(PAD).t())
        return outputs.transpose(0, 1), torch.tanh(self.bridge(hidden[-2, :, :], hidden[-1, :, :]))


class Decoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(VOCAB, HIDDEN)
        self.attn = nn.Linear(HIDDEN * 2, HIDDEN)
        self.v = nn.Parameter(torch.FloatTensor(HIDDEN).uniform_(-0.1, 0.1))
        self.cell = nn.LSTMCell(HIDDEN * 2, HIDDEN)
        self.out = nn.Linear(HIDDEN, VOCAB)
        self.out.weight = self.embedding.weight
        for name, parameter in self.cell.named_parameters():
            if "weight" in name:
                nn.init.xavier_uniform_(parameter, gain=nn.init.calculate_gain("tanh"))
            else:
                parameter.data[HIDDEN : 2 * HIDDEN].fill_(1.0)

    def forward(self, token, state, memory, mask):
        query = state[0].unsqueeze(1).repeat(1, memory.shape[1], 1)
        scores = self.attn(torch.cat((query, memory), dim=2)).tanh() @ self.v
        scores.data.masked_fill_(mask == 0, -float("inf"))
        context = scores.softmax(dim=1).unsqueeze(1).bmm(memory).squeeze(1)
        state = self.cell(torch.cat([self.embedding(token), context], -1), state)
        return self.out(state[0]), state


def run_epoch(loader, train):
    encoder.train(train)
    total = 0
    for source, lengths, target in loader:
        with torch.set_grad_enabled(train):
            memory, hidden = encoder(source, lengths)
            mask = torch.arange(lengths.max())[None, :] < lengths[:, None]
            state = (hidden, hidden.new_zeros(hidden.size()))
            outputs = torch.zeros(len(target), source.shape[1], VOCAB)
            token = source.new(source.size(1)).fill_(SOS)
            for t in range(target.size(0)):
                outputs[t], state = decoder(token, state, memory, mask)
                token = target[t] if random.random() < 0.7 else outputs[t].argmax(1)
            loss = criterion(outputs.permute(1, 2, 0), target.T)
        if train:
            optimizer.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
            optimizer.step()
        total += loss.detach()
    return total / len(loader)


@torch.no_grad()
def beam_search(source, width=3, limit=5):
    memory, hidden = encoder(source.unsqueeze(1), torch.LongTensor([source.numel()]))
    beams, scores = torch.full((1, 1), SOS), torch.zeros(1)
    state, finished = (hidden, torch.zeros_like(hidden)), []
    for _ in range(limit):
        tiled = memory.repeat_interleave(len(beams), dim=0)
        logits, state = decoder(beams[:, -1], state, tiled, tiled.new_ones(tiled.shape[:2]))
        logits[:, [PAD, SOS]] = -1e9
        candidates = scores.unsqueeze(1) + F.log_softmax(logits, dim=-1)
        scores, flat = candidates.view(-1).topk(width, 0, True, True)
        parent, word = torch.div(flat, VOCAB, rounding_mode="floor"), flat % VOCAB
        beams = torch.cat([beams[parent], word.unsqueeze(1)], dim=1)
        for i in (word == EOS).nonzero(as_tuple=True)[0]:
            finished.append((scores[i].item() / beams.size(1), beams[i].tolist()))
        alive = torch.where(word != EOS)[0]
        beams, scores = beams[alive], scores[alive]
        state = tuple(s.index_select(0, parent[alive]) for s in state)
    return max(finished, default=(scores[0].item(), beams[0].tolist()))


def nucleus(logits, p=0.8):
    ordered, order = torch.sort(logits, descending=True)
    remove = torch.cumsum(F.softmax(ordered, dim=-1), dim=-1) > p
    remove[..., 1:] = remove[..., :-1].clone()
    remove[..., 0] = 0
    logits = logits.masked_fill(remove.scatter(1, order, remove), float("-inf"))
    return torch.multinomial(logits.softmax(-1), num_samples=1)


words = [torch.randint(3, VOCAB, (random.randint(2, 5),)) for _ in range(20)]
pairs = [(w, torch.cat([w.flip(0), w.new_tensor([EOS])])) for w in words]
train_set, valid_set = random_split(pairs, [0.8, 0.2], generator=torch.Generator().manual_seed(42))
encoder, decoder = Encoder(), Decoder()
model = nn.ModuleList([encoder, decoder])
print(model)
criterion = nn.CrossEntropyLoss(ignore_index=PAD, label_smoothing=0.1)
optimizer = torch.optim.Adadelta(model.parameters())
scheduler = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, "min", patience=0, threshold=0.3)
for epoch in range(3):
    train_loss = run_epoch(DataLoader(train_set, 8, shuffle=True, collate_fn=collate), True)
    valid_loss = run_epoch(DataLoader(valid_set, batch_size=4, collate_fn=collate), False)
    scheduler.step(valid_loss)
    rate = optimizer.param_groups[0]["lr"]
    print(f"Epoch {epoch + 1:02} | {train_loss:.3f} | PPL {valid_loss.exp():7.3f} | lr {rate:.3f}")
for word, _ in valid_set:
    score, tokens = beam_search(word)
    print(word, "->", tokens, round(score, 3))
print(nucleus(decoder.out(torch.randn(6, HIDDEN) / 4).detach()).squeeze())
