import torch

from ecgflow.learning.muon import Muon


def test_matrices_step_as_in_torchs_muon_and_vectors_as_in_adamw():
    torch.manual_seed(0)
    ours = [torch.randn(12, 5), torch.randn(5, 12), torch.randn(7)]
    theirs, start = ([weight.clone() for weight in ours] for _ in range(2))
    optimizers = [
        Muon(ours, 0.01, weight_decay=0.1),
        torch.optim.Muon(theirs[:2], 0.01, weight_decay=0.1, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(theirs[2:], 0.01, weight_decay=0.1),
    ]
    for _ in range(5):
        for mine, other in zip(ours, theirs, strict=True):
            mine.grad = torch.randn_like(mine)
            other.grad = mine.grad.clone()
        for optimizer in optimizers:
            optimizer.step()
    for mine, other, first in zip(ours, theirs, start, strict=True):
        # torch orthogonalises in bfloat16.
        assert (mine - other).norm() < 0.05 * (other - first).norm()
