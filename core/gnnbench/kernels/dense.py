"""Dense products, outside autograd."""

import torch
from torch import Tensor


def product(
    a: Tensor, b: Tensor, bias: Tensor | None = None, into: Tensor | None = None, bf16: bool = False
) -> Tensor:
    """a @ b + bias in fp32, or with `into` added to that tensor in place. Either factor may be transposed."""
    if bf16:
        out = (a.bfloat16() @ b.bfloat16()).float()
        return into.add_(out) if into is not None else out if bias is None else out.add_(bias)
    if into is not None:
        return into.addmm_(a, b)
    return a @ b if bias is None else torch.addmm(bias, a, b)
