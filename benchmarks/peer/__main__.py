"""`python -m benchmarks.peer FILE MEASURE [--plain]` times one exported case and prints JSON."""

import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from statistics import median
from time import perf_counter

import torch
import torch.nn.functional as F
from torch import Tensor

from benchmarks.peer.batches import Step, epochs_of, full_step, neighbor_loader
from benchmarks.peer.figures import print_figures
from benchmarks.peer.models import Network
from benchmarks.peer.problem import Problem, read_problem


def loss_of(scores: Tensor, step: Step) -> Tensor:
    if scores.shape[1] == 1:
        return F.binary_cross_entropy_with_logits(scores[:, 0], step.labels, step.loss_weight)
    if step.loss_weight is None:
        return F.cross_entropy(scores, step.labels)
    return (F.cross_entropy(scores, step.labels, reduction="none") * step.loss_weight).mean()


def training(problem: Problem, network: Network) -> Callable[[], float | None]:
    train, batches, parameters = problem.settings["train"], epochs_of(problem), list(network.parameters())
    optimizer = torch.optim.Adam(parameters, train["lr"], weight_decay=train["weight_decay"], fused=True)

    def epoch() -> float:
        total = examples = 0
        for step in batches():
            scores, penalty = network(step)
            loss = loss_of(scores, step)
            optimizer.zero_grad()
            (loss if penalty is None else loss + penalty).backward()
            if train["clip"]:
                torch.nn.utils.clip_grad_norm_(parameters, train["clip"], foreach=True)
            optimizer.step()
            total, examples = total + loss.item() * len(scores), examples + len(scores)
        return total / examples

    return epoch


def evaluation(problem: Problem, network: Network) -> Callable[[], float | None]:
    """One pass over the whole graph, which is quicker than PyG's layer-wise loader wherever it fits."""
    step = replace(full_step(problem), seeds=problem.val_seeds, labels=problem.val_labels)
    network.eval()

    @torch.inference_mode()
    def evaluate() -> None:
        scores = network(step)[0]
        loss_of(scores, step).item()
        (scores.argmax(1) == step.labels).float().mean().item()

    return evaluate


def sampling(problem: Problem, network: Network) -> Callable[[], float | None]:
    loader = neighbor_loader(problem)

    def drain() -> None:
        for _ in loader:
            pass

    return drain


def main(file: str, measure: str, *options: str) -> None:
    torch.manual_seed(0)
    problem = read_problem(Path(file), sparse_features="--plain" not in options)
    torch.set_num_threads(problem.settings["train"]["threads"])
    network = Network(problem.settings)
    work = {"epoch": training, "evaluation": evaluation, "sampling": sampling}[measure](problem, network)
    seconds = []
    for _ in range(problem.settings["train"]["epochs"]):
        began = perf_counter()
        loss = work()
        seconds.append(perf_counter() - began)
    print_figures(network, loss, seconds=median(seconds))


main(*sys.argv[1:])
