"""Trains data/reid.onnx, which maps a face's UV texture to an embedding. It needs the trained landmark network.

Stage 1 trains a network on pairs; its 32 outputs tolerate pose, blur and lighting. Stage 2 adds 256 from a linear
discriminant analysis of its last two feature maps, which keep the detail that separates look-alikes.
"""

from pathlib import Path

import onnx
import torch
from scipy.linalg import eigh
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize, softplus

from face_tracker_ros.networks.embedding import UV_TEXTURE_SIZE_PX
from training.archives import MODEL_DIRECTORY
from training.data_loader import Batch, Samples, iterate_batches
from training.embedding_samples import TextureGenerator
from training.layers import ResidualBlock, create_convolution, export_onnx, use_mixed_precision
from training.loop import Losses, parse_training_options, train_network

FINE_FEATURE_COUNT = 64 * 6 * 6
COARSE_FEATURE_COUNT = 64 * 3 * 3
PAIR_EMBEDDING_LENGTH = 32
CONTRASTIVE_SCALE = 14.0
# The quality is trained so that these constants make a pair's score a log-odds.
PAIR_LOG_ODDS_GAIN = 20.0
PAIR_NEUTRAL_COSINE = 0.35

DISCRIMINANT_COUNT = 256
PRINCIPAL_COMPONENT_COUNT = 700
MIN_SAMPLE_QUALITY = 0.75
SMILE_PAIR_WEIGHT = 1 / 3  # of the within-subject covariance; the rest is mostly that of renders
COVARIANCE_SHRINKAGE = 0.3  # times the mean variance


class PairNetwork(nn.Module):
    """The output's direction is the identity, and its length, 0 to 1, is the quality."""

    def __init__(self) -> None:
        super().__init__()
        self.fine_layers = nn.Sequential(
            create_convolution(1, 32, 2, 4),
            create_convolution(32, 48, 2), ResidualBlock(48),
            create_convolution(48, 64, 2), ResidualBlock(64),
        )  # fmt: skip
        self.coarse_layer = create_convolution(64, 64, 2)
        output_count = 1 + PAIR_EMBEDDING_LENGTH
        self.head = nn.Sequential(
            nn.Linear(COARSE_FEATURE_COUNT, output_count, bias=False), nn.BatchNorm1d(output_count)
        )

    def forward(self, textures: Tensor) -> Tensor:
        _, outputs, qualities = self.extract_features(textures)
        return normalize(outputs) * qualities

    def extract_features(self, textures: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return both feature maps as one vector, the output layer's direction, and the quality."""
        with use_mixed_precision(self.training):
            fine = self.fine_layers(textures)
            coarse = self.coarse_layer(fine).flatten(1)
        outputs = self.head(coarse.float())
        return torch.cat([fine.flatten(1), coarse], 1), outputs[:, 1:], torch.sigmoid(outputs[:, :1] + 1)


class EmbeddingNetwork(nn.Module):
    """The shipped network: both stages weigh equally in a cosine, and the length is the quality."""

    def __init__(self, pair_network: PairNetwork, projection: nn.Linear) -> None:
        super().__init__()
        self.pair_network = pair_network
        self.projection = projection

    def forward(self, textures: Tensor) -> Tensor:
        features, outputs, qualities = self.pair_network.extract_features(textures)
        return normalize(torch.cat([normalize(outputs), normalize(self.projection(features))], 1)) * qualities


def compute_losses(network: nn.Module, batch: Batch) -> Losses:
    textures = batch["textures"].float().view(-1, 1, UV_TEXTURE_SIZE_PX, UV_TEXTURE_SIZE_PX)
    # A random band is erased, so that a sample that is reused cannot be memorized.
    band_centers = UV_TEXTURE_SIZE_PX * (3 * torch.rand_like(textures[..., :1, :1]) - 1)
    texture_rows = torch.arange(UV_TEXTURE_SIZE_PX, device=textures.device)[:, None]
    textures = textures * ((texture_rows - band_centers).abs() > 4)
    subjects = batch["subjects"]
    first, second = network(textures).view(len(subjects), 2, -1).unbind(1)
    cosines = normalize(first) @ normalize(second).T
    log_odds = PAIR_LOG_ODDS_GAIN * first.norm(dim=1)[:, None] * second.norm(dim=1) * (cosines - PAIR_NEUTRAL_COSINE)
    rows = torch.arange(len(subjects), device=subjects.device)
    is_impostor = subjects[:, None] != subjects
    logits = (CONTRASTIVE_SCALE * cosines).where(is_impostor | (rows[:, None] == rows), -torch.inf)
    return {
        "contrastive": (cross_entropy(logits, rows) + cross_entropy(logits.T, rows)) / 2,
        "quality": softplus(-log_odds.diagonal()).mean() + (softplus(log_odds) * is_impostor).mean(),
        "_rank_one_accuracy": (logits.argmax(1) == rows).float().mean(),
    }


def compute_covariances(features: Tensor, subjects: Tensor) -> tuple[Tensor, Tensor]:
    """Return the within-subject and the between-subject covariance."""
    _, indices, counts = subjects.unique(return_inverse=True, return_counts=True)
    means = features.new_zeros(len(counts), features.shape[1]).index_add_(0, indices, features) / counts[:, None]
    residuals = features - means[indices]
    return residuals.T @ residuals / (len(features) - len(counts)), means.T.cov()


@torch.no_grad()
def fit_projection(network: PairNetwork, samples: Samples) -> nn.Linear:
    """Return the directions in which subjects differ most, relative to the variation of one subject."""
    textures = torch.as_tensor(samples["textures"])[:, None]
    outputs = [network.extract_features(chunk.float()) for chunk in textures.split(256)]
    features, _, qualities = (torch.cat(column) for column in zip(*outputs, strict=True))
    is_clear = qualities[:, 0] > MIN_SAMPLE_QUALITY
    subjects, is_smile_pair = (torch.as_tensor(samples[name])[is_clear] for name in ("subjects", "is_smile_pair"))
    features = features[is_clear]
    components = torch.linalg.eigh(features.T.cov())[1][:, -PRINCIPAL_COMPONENT_COUNT:]
    reduced = features @ components
    within, between = compute_covariances(reduced, subjects)
    within = within.lerp(compute_covariances(reduced[is_smile_pair], subjects[is_smile_pair])[0], SMILE_PAIR_WEIGHT)
    within += COVARIANCE_SHRINKAGE * within.diagonal().mean() * torch.eye(len(within))
    discriminants = torch.as_tensor(eigh(between, within)[1][:, -DISCRIMINANT_COUNT:])
    projection = nn.Linear(FINE_FEATURE_COUNT + COARSE_FEATURE_COUNT, DISCRIMINANT_COUNT)
    projection.weight.copy_((components @ discriminants).T)
    projection.bias.copy_(-projection.weight @ features.mean(0))
    return projection


def export_half_precision(network: nn.Module, path: Path) -> None:
    """Store the weights as float16, which halves the file. ONNX Runtime converts them back once, when it loads them."""
    export_onnx(network, (1, 1, UV_TEXTURE_SIZE_PX, UV_TEXTURE_SIZE_PX), path)
    model = onnx.load(path)
    for weights in model.graph.initializer:
        if len(weights.dims) > 1:
            cast = onnx.helper.make_node("Cast", [f"{weights.name}.half"], [weights.name], to=onnx.TensorProto.FLOAT)
            model.graph.node.insert(0, cast)
            values = onnx.numpy_helper.to_array(weights).astype("float16")
            weights.CopyFrom(onnx.numpy_helper.from_array(values, cast.input[0]))
    onnx.save(model, path)


def main() -> None:
    options = parse_training_options(__doc__, steps=8_000, batch=128, reuse=8)
    generator = TextureGenerator(options.data, options.work)
    weights_path = options.work / "reid_stage1.pt"
    network = PairNetwork()
    train_network(
        network,
        iterate_batches(generator.generate_pairs, generator.rng, options),
        compute_losses,
        options,
        options.work / "reid.pt",
        lambda average: torch.save(average.state_dict(), weights_path),
    )
    network.load_state_dict(torch.load(weights_path))
    projection = fit_projection(network.cpu().eval(), generator.generate_projection_samples())
    export_half_precision(EmbeddingNetwork(network, projection), MODEL_DIRECTORY / "reid.onnx")


if __name__ == "__main__":
    main()
