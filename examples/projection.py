"""Train a network through a projection, so that its allocations always spend the budget."""

import torch

import reqlang
from reqlang.torch import Projection

rules = reqlang.loads("""
input budget: real
output spend: seq[4] of real in 0..
rule all_spent: sum(spend) == budget
rule first_is_capped: spend[0] <= 0.5 * budget
""")

# Made-up past allocations, which follow from three features and a budget.
torch.manual_seed(0)
features = torch.randn(64, 3, dtype=torch.float64)
budget = torch.randint(2, 6, (64,)).double()
truth = budget[:, None] * (features @ torch.randn(3, 4, dtype=torch.float64) / 2).softmax(1)
inputs, X = torch.column_stack([features, budget]), {"budget": budget}

network, project = torch.nn.Linear(4, 4, dtype=torch.float64), Projection(rules)
optimiser = torch.optim.Adam(network.parameters(), lr=0.05)
for step in range(61):
    spend = project(network(inputs), X)
    loss = torch.nn.functional.mse_loss(spend, truth)
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
    if step % 30 == 0:
        feasible = rules.check_batch(X, spend.detach()).sum()
        print(f"Step {step}: the loss is {loss.item():.3f}, and {feasible} of 64 are feasible.")
