"""Taking hold of a network's whole-picture statistics, to share them between tiles and to steady them over time."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import count

from torch import Tensor, nn

from lliediff.ops.statistics import WholeImageMean


def count_statistics(network: nn.Module) -> int:
    return sum(isinstance(module, WholeImageMean) for module in network.modules())


@contextmanager
def measuring(network: nn.Module, earlier: Sequence[Tensor] = (), inertia: float = 0.0) -> Iterator[list[Tensor]]:
    """Treat a batch as parts of one picture, and collect that picture's statistics in the order of their use.

    Each one is drawn towards its `earlier` value by `inertia` before the network uses it.
    """
    measured: list[Tensor] = []

    def pool(module: WholeImageMean, index: int, means: Tensor) -> Tensor:
        mean = means.mean(dim=0, keepdim=True)
        measured.append(module.blend(mean, earlier[index], inertia) if earlier else mean)
        return measured[index]

    with _replacing(network, pool):
        yield measured


@contextmanager
def imposing(network: nn.Module, statistics: Sequence[Tensor]) -> Iterator[None]:
    """Make one run of the network use these statistics in place of its input's own."""
    with _replacing(network, lambda _module, index, _means: statistics[index]):
        yield


@contextmanager
def _replacing(network: nn.Module, replace: Callable[[WholeImageMean, int, Tensor], Tensor]) -> Iterator[None]:
    # By call and not by module: a sampler calls each module once a step.
    calls = count()

    def hook(module: WholeImageMean, _inputs: object, means: Tensor) -> Tensor:
        return replace(module, next(calls), means).expand_as(means).clone()

    with ExitStack() as hooks:
        for module in network.modules():
            if isinstance(module, WholeImageMean):
                hooks.enter_context(module.register_forward_hook(hook))
        yield
