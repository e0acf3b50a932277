"""What forests and boosting both ask of the data that continues an earlier fit."""

from ._fitted import Fitted
from ._input.labels import are_same_labels
from ._input.messages import listing
from ._training import TrainingData


def check_width_and_targets(earlier: Fitted, data: TrainingData) -> None:
    if data.schema.n_features != earlier.schema.n_features:
        raise refusal(f"X has {data.schema.n_features} features, and had {earlier.schema.n_features}")
    if (n_targets := data.targets.labels[0].size) != earlier.n_outputs:
        raise refusal(f"y has {n_targets} column(s), and had {earlier.n_outputs}")
    for before, now in zip(earlier.target_classes, data.target_classes, strict=True):
        if not are_same_labels(before, now):
            raise refusal(f"y has the classes {listing(now.tolist())}, and had {listing(before.tolist())}")


def refusal(reason: str) -> ValueError:
    return ValueError(
        f"warm_start cannot continue the earlier fit: {reason}. Set warm_start=False to start anew."
    )
