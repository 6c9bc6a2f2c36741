import pytest
import torch
from torch import nn

from lliediff.training.averaging import _update
from lliediff.training.muon import Muon, orthogonalise
from lliediff.training.optimizers import Recipe, rate_factor


def test_the_default_schedule_is_torchs_cosine():
    optimizer = torch.optim.SGD([nn.Parameter(torch.zeros(1))], lr=5e-4)
    cosine = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, T_max=50, eta_min=1e-7)
    for step in range(51):
        assert 5e-4 * rate_factor(step, Recipe(), 50) == pytest.approx(cosine.get_last_lr()[0])
        optimizer.step()
        cosine.step()


def test_eca_diffs_warm_up_doubles_the_rate_over_a_tenth():
    recipe = Recipe(warmup=0.1, warmup_from=1, peak=2, final_lr=0)
    assert [rate_factor(step, recipe, 100) for step in (0, 5, 10, 55, 100)] == pytest.approx([1, 1.5, 2, 1, 0])


@pytest.mark.parametrize("shape", [(3, 8, 40), (3, 40, 8)])
def test_orthogonalise_keeps_singular_vectors_and_evens_the_values(shape):
    matrices = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)
    core = left.mT @ orthogonalise(matrices) @ right.mT
    values = core.diagonal(dim1=1, dim2=2)
    torch.testing.assert_close(core, torch.diag_embed(values), rtol=0, atol=1e-4)
    assert values.min() > 0.6 and values.max() < 1.25


@pytest.mark.parametrize(
    ("shape", "oracle", "tolerance"),
    [
        ((5,), lambda p: torch.optim.AdamW(p, lr=0.01, betas=(0.9, 0.99), weight_decay=0.1), 1e-6),
        # torch's Muon orthogonalises in bfloat16.
        ((8, 24), lambda p: torch.optim.Muon(p, 0.01, 0.1, momentum=0.9, adjust_lr_fn="match_rms_adamw"), 6e-4),
    ],
)
def test_muon_matches_torchs_optimisers(shape, oracle, tolerance):
    torch.manual_seed(0)
    ours = [nn.Parameter(torch.randn(shape)) for _ in range(2)]
    theirs = [nn.Parameter(parameter.detach().clone()) for parameter in ours]
    optimizers = Muon(ours, betas=(0.9, 0.99), weight_decay=0.1, lr=0.01), oracle(theirs)
    for _ in range(4):
        for one, other in zip(ours, theirs, strict=True):
            one.grad = torch.randn(shape)
            other.grad = one.grad.clone()
        for optimizer in optimizers:
            optimizer.step()
    torch.testing.assert_close(ours, theirs, rtol=0, atol=tolerance)


def test_the_average_forgets_the_first_weights_quickly_and_then_settles():
    average = [torch.zeros(1)]
    for count in range(1, 21):
        _update(average, [torch.ones(1)], torch.tensor(count), decay=0.999)
    assert average[0].item() > 0.999
    average = [torch.zeros(1)]
    _update(average, [torch.ones(1)], torch.tensor(10**6), decay=0.999)
    assert average[0].item() == pytest.approx(0.001)
