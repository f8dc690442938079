"""`VerifiedHead.loss` and its backward pass on ROAD-R, against one training step of a network."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import torch
from structured_sets import ROAD_LABELS, noisy_scores, road_rules
from timing import Race
from torch import nn

import reqlang
from reqlang.torch import VerifiedHead

BATCH = 256
STEPS = 10
WIDTH = 1024


def races(data: Path) -> Iterator[Race]:
    clauses, text = road_rules(data)
    head = VerifiedHead(reqlang.loads(text))
    scores = torch.tensor(noisy_scores(clauses, ROAD_LABELS, 2 * BATCH), dtype=torch.float32)
    truth = torch.tensor(head.predict(scores[BATCH:])).float()
    logits, features = scores[:BATCH].clone().requires_grad_(), torch.randn(BATCH, WIDTH)

    def ours() -> None:
        for _ in range(STEPS):
            logits.grad = None
            head.loss(logits, None, truth).backward()

    def adam(**options: bool):
        hidden = [layer for _ in range(2) for layer in (nn.Linear(WIDTH, WIDTH), nn.ReLU())]
        network = nn.Sequential(*hidden, nn.Linear(WIDTH, ROAD_LABELS))
        optimiser = torch.optim.Adam(network.parameters(), lr=1e-6, **options)

        def steps() -> None:
            for _ in range(STEPS):
                optimiser.zero_grad()
                nn.functional.binary_cross_entropy_with_logits(network(features), truth).backward()
                optimiser.step()

        return steps

    peers = {"one Adam step": adam(), "one Adam step, fused": adam(fused=True)}
    yield Race("`VerifiedHead.loss` and backward, ROAD-R", ours, peers, at_most=0.3, calls=STEPS)
