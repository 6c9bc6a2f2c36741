"""The LightningDataModule for every data set: `data.name` picks the layout, or the camera model."""

import itertools
from collections.abc import Iterator, Sequence

from lightning.pytorch import LightningDataModule
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from lliediff.data.crops import Batch, Crops
from lliediff.data.splits import Pair, Splits, fingerprint_of
from lliediff.errors import UserError
from lliediff.ops.pixels import to_tensor

_WORKERS_BESIDE_A_GPU = 4


class PairsDataModule(LightningDataModule):
    def __init__(self, splits: Splits, seed: int) -> None:
        super().__init__()
        self.splits, self.seed = splits, seed
        self.fingerprint = fingerprint_of([*splits.train, *splits.extra, *splits.validation])

    def state_dict(self) -> dict[str, str]:
        return {"fingerprint": self.fingerprint}

    def load_state_dict(self, state_dict: dict[str, str]) -> None:
        if state_dict["fingerprint"] != self.fingerprint:
            raise UserError("the training images have changed since this run started, so it can't be resumed")

    def train_dataloader(self) -> DataLoader[Batch]:
        trainer, settings = self.trainer, self.splits.settings
        assert trainer is not None
        on_gpu = trainer.strategy.root_device.type == "cuda"
        # A crop from decoded images costs far less than a CPU's step, and workers would only take its cores.
        workers = _WORKERS_BESIDE_A_GPU * on_gpu if settings.workers is None else settings.workers
        return DataLoader(
            Crops(self.splits.train, self.splits.extra, settings, self.seed, trainer.max_steps),
            sampler=_Parts(
                trainer.global_step, trainer.global_rank, trainer.world_size, trainer.accumulate_grad_batches
            ),
            batch_size=None,
            num_workers=workers,
            pin_memory=on_gpu,
        )

    def val_dataloader(self) -> DataLoader[tuple[str, Tensor, Tensor]]:
        assert self.trainer is not None
        pairs, ranks = self.splits.validation, self.trainer.world_size
        # Every rank gets a picture, so that all take part in the sync. Scores are joined by name: a repeat counts once.
        places = range(self.trainer.global_rank, max(len(pairs), ranks), ranks) if pairs else range(0)
        return DataLoader(_WholeImages([pairs[place % len(pairs)] for place in places]), batch_size=None)


class _Parts:
    """This rank's parts of each global batch, without end: a run is one long epoch."""

    def __init__(self, first_step: int, rank: int, ranks: int, accumulated: int) -> None:
        self.first_step, self.rank, self.ranks, self.parts = first_step, rank, ranks, ranks * accumulated

    def __iter__(self) -> Iterator[tuple[int, int, int]]:
        for step in itertools.count(self.first_step):
            for part in range(self.rank, self.parts, self.ranks):
                yield step, part, self.parts


class _WholeImages(Dataset[tuple[str, Tensor, Tensor]]):
    def __init__(self, pairs: Sequence[Pair]) -> None:
        self.pairs = pairs

    def __len__(self) -> int:
        return len(self.pairs)

    def __getitem__(self, index: int) -> tuple[str, Tensor, Tensor]:
        dark, reference = self.pairs[index].read()
        assert dark is not None and reference is not None
        return self.pairs[index].stem, to_tensor(dark), to_tensor(reference)
