from torch import Tensor


def dormant_share(layers: list[Tensor], threshold: float) -> float:
    scores = [activation.abs().mean(dim=0) for activation in layers]
    dormant = sum(int((score <= threshold * score.mean()).sum()) for score in scores)
    return dormant / sum(len(score) for score in scores)
