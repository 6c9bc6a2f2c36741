"""The distance between two images' VGG-16 features."""

import torch
from torch import Tensor, nn

from lliediff import pretrained

# Indices in `features` of relu1_2, relu2_2 and relu3_3.
LAYERS = (3, 8, 15)


class PerceptualLoss(nn.Module):
    """Sums, over layers, the mean over pixels of the feature difference's root mean square."""

    def __init__(self) -> None:
        super().__init__()
        # A tuple hides the network from state_dict, the optimiser, DDP and casts to half precision.
        self._features = (pretrained.vgg16_features()[: LAYERS[-1] + 1],)

    def forward(self, output: Tensor, reference: Tensor) -> Tensor:
        distances = (
            torch.linalg.vector_norm((ours - theirs).float(), dim=1).mean() / ours.shape[1] ** 0.5
            for ours, theirs in zip(self.activations(output), self.activations(reference), strict=True)
        )
        return torch.stack(list(distances)).sum()

    def activations(self, images: Tensor) -> list[Tensor]:
        statistics = torch.tensor([pretrained.IMAGENET_MEAN, pretrained.IMAGENET_STD], device=images.device)
        mean, std = statistics[..., None, None]
        features = (images.float() - mean) / std
        kept = []
        for index, layer in enumerate(self._features[0].to(images.device)):
            features = layer(features)
            if index in LAYERS:
                kept.append(features)
        return kept
