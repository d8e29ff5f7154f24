import torch


def set_threads(count: int) -> None:
    torch.set_num_threads(count)
