import torch

from lliediff.ops.levelling import level, levelling_gain, meter, metered_gain


def test_levelling_reaches_the_exposure_and_never_darkens_blind():
    values, means = torch.tensor([0.0, 0.05, 0.7, 1.0]).expand(3, 3, 1, 4), torch.tensor([0.05, 0.05, 0.7])
    levelled = level(values, levelling_gain(means, torch.tensor([0.6, torch.nan, torch.nan])))
    torch.testing.assert_close(levelled[:2, 0, 0, [0, 1, 3]], torch.tensor([[0, 0.6, 1], [0, 0.45, 1]]))
    torch.testing.assert_close(levelled[2], values[2])
    torch.testing.assert_close(level(values, levelling_gain(means))[1:], levelled[1:])


def test_black_and_white_pictures_get_a_finite_gain():
    assert levelling_gain(torch.tensor([0.0, 1.0])).isfinite().all()
    assert metered_gain(torch.tensor([0.0, 1.0])).isfinite().all()


def test_a_lit_subject_holds_back_the_gain():
    murk, night, day = torch.full((3, 3, 10, 10), 0.1)
    night[:, 0], night[:, 1:] = 0.82, 0.02  # the same mean
    gains = metered_gain(meter(torch.stack([murk, night, 6 * day]))).exp()
    brightness = (0.1 * 0.82**3 + 0.9 * 0.02**3) ** (1 / 3)
    torch.testing.assert_close(gains, torch.tensor([9, (1 - brightness) / brightness, 1]))
