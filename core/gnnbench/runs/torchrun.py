"""What torchrun tells the processes that it starts. It loads with the standard library alone."""

import os

GPUS = "GNNBENCH_RANK_GPUS"
"""The devices that a supervisor holds for its ranks, such as "cuda:1,cuda:3"."""


def world_size() -> int:
    """How many ranks torchrun has started, this process among them, or 1."""
    return int(os.environ["WORLD_SIZE"]) if "TORCHELASTIC_RUN_ID" in os.environ else 1


def is_follower() -> bool:
    return world_size() > 1 and os.environ["RANK"] != "0"


def own_gpu() -> str:
    local = int(os.environ["LOCAL_RANK"])
    return os.environ[GPUS].split(",")[local] if GPUS in os.environ else f"cuda:{local}"
