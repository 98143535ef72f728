"""What merging is judged by where the caller gives no loss."""

import torch
from torch import Tensor

from torchfuzzy.learn.edit.editing import Loss
from torchfuzzy.learn.ranks import gathered, total
from torchfuzzy.nn import Mamdani


def squared_error(model: Mamdani, x: Tensor, y: Tensor, distributed: bool) -> Loss:
    """The mean squared error, over the targets that are known and that the model has a result for now."""
    targets = y.cpu().double()
    known = (model(x).cpu() - targets).isfinite()
    count = total(known.sum(), distributed).clamp_min(1)

    def loss() -> float:
        errors = (model(x).cpu() - targets).where(known, 0.0)
        return float(total(errors.square().sum(), distributed) / count)

    return loss


def prediction_change(model: Mamdani, rows: Tensor, distributed: bool) -> Loss:
    """1 plus the root mean square by which the predictions have moved, in their standard deviations."""
    predicted = model(rows).cpu()  # Some devices have no float64.
    known = predicted.isfinite()
    before = predicted.double().where(known, 0.0)
    # In units of the largest prediction, squares neither overflow nor vanish.
    largest = torch.cat([before.abs(), torch.zeros(1, before.shape[1])]).amax(0)
    unit = torch.stack(gathered(largest, distributed)).amax(0).to(before)
    unit = unit.where(unit > 0, 1.0)
    count = total(known.sum(0), distributed).clamp_min(1)
    deviations = (before / unit - total((before / unit).sum(0), distributed) / count) * known
    rounding = count * (100 * torch.finfo(predicted.dtype).eps) ** 2
    spread = total(deviations.square().sum(0), distributed) + rounding

    def loss() -> float:
        moved = total(((model(rows).cpu() - before) / unit).where(known, 0.0).square().sum(0), distributed)
        return 1 + float((moved / spread).mean().sqrt())

    return loss
