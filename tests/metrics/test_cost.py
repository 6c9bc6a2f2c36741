import pytest
import torch
from torch import nn

from lliediff import models
from lliediff.metrics import cost
from lliediff.ops.scan import SelectiveScan


class Attends(nn.Module):
    def __init__(self, reads_values):
        super().__init__()
        self.reads_values = reads_values
        self.conv = nn.Conv2d(3, 8, 3, padding=1)
        self.attention = nn.MultiheadAttention(8, 2, batch_first=True)

    def forward(self, dark):
        if self.reads_values and dark.mean() > 2:
            return dark
        tokens = self.conv(dark).flatten(2).mT
        return self.attention(tokens, tokens, tokens, need_weights=False)[0].mT[:, :3].reshape(dark.shape)


@pytest.mark.parametrize("reads_values", [False, True])
def test_attention_counts_on_meta_tensors_and_on_the_cpu(reads_values):
    network, pixels = Attends(reads_values), 6 * 10
    with torch.no_grad():
        counts = cost.count(network, 6, 10)
    macs = pixels * 27 * 8 + 4 * pixels * 8 * 8 + 2 * pixels * pixels * 8
    assert counts == cost.Counts(27 * 8 + 8 + 4 * 72, 0, 0, macs, 0, 0)
    assert network.training
    assert network.conv.weight.device.type == "cpu"


def test_the_scan_is_counted_apart_and_grows_with_the_pixels():
    network = models.build("glma", channels=8, heads=2, lfm_blocks=[1, 1, 1])
    assert any(isinstance(module, SelectiveScan) for module in network.modules())
    small, large = cost.count(network, 32, 32), cost.count(network, 64, 64)
    assert large.scan_macs == 4 * small.scan_macs > 0


@pytest.mark.parametrize("name", ["fixed_mean", "retinexformer", "hvi_cidnet"])
def test_other_networks_are_counted(name):
    counts = cost.count(models.build(name), 30, 50)
    assert (counts.macs > 1e6) == (counts.parameters > 1e6) == (name != "fixed_mean")


def test_peak_memory_is_the_most_held_at_once():
    class Allocates(nn.Module):
        def forward(self, dark):
            for _ in range(3):
                both = torch.zeros(1_000_000), torch.zeros(500_000)
                del both
            return dark

    timings = cost.measure(Allocates(), torch.zeros(1, 3, 100, 100))
    assert timings.peak_memory_bytes == 6_000_000 + 120_000
