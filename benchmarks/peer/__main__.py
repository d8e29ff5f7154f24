"""`python -m benchmarks.peer FILE MEASURE GOAL [--plain]` times one exported case and prints JSON."""

import sys
from collections.abc import Callable
from dataclasses import replace
from math import inf
from pathlib import Path
from statistics import median
from time import perf_counter

import torch
import torch.nn.functional as F
from torch import Tensor

from benchmarks.peer import gpu
from benchmarks.peer.batches import Step, epochs_of, full_step, neighbor_loader
from benchmarks.peer.figures import figures, print_figures
from benchmarks.peer.models import Network
from benchmarks.peer.problem import Problem, read_problem

Work = Callable[[], float | None]


def loss_of(scores: Tensor, step: Step) -> Tensor:
    if scores.shape[1] == 1:
        return F.binary_cross_entropy_with_logits(scores[:, 0], step.labels, step.loss_weight)
    if step.loss_weight is None:
        return F.cross_entropy(scores, step.labels)
    return (F.cross_entropy(scores, step.labels, reduction="none") * step.loss_weight).mean()


def training(problem: Problem, network: Network, form: str) -> Work:
    train, parameters = problem.settings["train"], list(network.parameters())
    batches = gpu.epochs_of(problem, form) if form else epochs_of(problem)
    optimizer = torch.optim.Adam(parameters, train["lr"], weight_decay=train["weight_decay"], fused=True)

    def epoch() -> float:
        total = examples = 0
        network.train()
        for step in batches():
            scores, penalty = network(step)
            loss = loss_of(scores, step)
            optimizer.zero_grad()
            (loss if penalty is None else loss + penalty).backward()
            if train["clip"]:
                torch.nn.utils.clip_grad_norm_(parameters, train["clip"], foreach=True)
            optimizer.step()
            total, examples = total + loss.detach() * len(scores), examples + len(scores)
        return float(total) / examples

    return epoch


def evaluation(problem: Problem, network: Network, form: str) -> Work:
    """One pass over the whole graph, which is quicker than PyG's layer-wise loader wherever it fits."""
    step = gpu.full_step(problem, form) if form else full_step(problem)
    step = replace(step, seeds=problem.val_seeds, labels=problem.val_labels)

    @torch.no_grad()
    def evaluate() -> float:
        scores = network.eval()(step)[0]
        loss_of(scores, step).item()
        return (scores.argmax(1) == step.labels).float().mean().item()

    return evaluate


def sampling(problem: Problem, network: Network, form: str) -> Work:
    loader = neighbor_loader(problem)

    def drain() -> None:
        for _ in loader:
            pass

    return drain


def timed(problem: Problem, measure: str, form: str = "") -> dict[str, float | None]:
    torch.manual_seed(0)
    if form:
        torch.cuda.reset_peak_memory_stats()
    network, seconds = Network(problem.settings).to(problem.seeds.device), []
    work = {"epoch": training, "evaluation": evaluation, "sampling": sampling}[measure](
        problem, network, form
    )
    for _ in range(problem.settings["train"]["epochs"]):
        began = perf_counter()
        loss = work()
        seconds.append(perf_counter() - began)
    if measure == "epoch" and problem.settings["task"]["kind"] == "node":
        del work  # gnnbench's peak includes scoring the model, so this one's does too.
        evaluation(problem, network, form and gpu.FORMS[0])()
    print(f"{form or 'CPU'}: {median(seconds):.3g} s", file=sys.stderr)
    return figures(network, loss, seconds=median(seconds))


def time_to_score(problem: Problem, goal: float) -> dict[str, float | None]:
    train, seconds = problem.settings["train"], []
    for seed in train["seeds"]:
        torch.manual_seed(seed)
        network = Network(problem.settings)
        epoch, evaluate = training(problem, network, ""), evaluation(problem, network, "")
        began, took = perf_counter(), inf
        for _ in range(train["epochs"]):
            loss = epoch()
            if evaluate() >= goal:
                took = perf_counter() - began
                break
        seconds.append(took)
    if median(seconds) == inf:
        sys.exit(f"{goal:.0%} was not reached")
    return figures(network, loss, seconds=median(seconds))


@torch.no_grad()
def prediction(problem: Problem, file: Path) -> dict[str, float | None]:
    """It writes bare probabilities, where gnnbench also writes ids and classes, and scores the test rows."""
    network = Network(problem.settings).eval()
    torch.save(network(replace(full_step(problem), seeds=None))[0].softmax(1), file)
    return figures(network, None)


def main(file: str, measure: str, goal: str, *options: str) -> None:
    problem = read_problem(Path(file), sparse_features="--plain" not in options)
    torch.set_num_threads(problem.settings["train"]["threads"])
    if measure == "score":
        return print_figures(time_to_score(problem, float(goal)))
    if measure == "prediction":
        return print_figures(prediction(problem, Path(file).with_suffix(".pt")))
    if problem.settings["train"]["device"] == "cpu":
        return print_figures(timed(problem, measure))
    problem = problem.to("cuda")
    tries = [timed(problem, measure, form) for form in gpu.forms_of(problem)]
    return print_figures(min(tries, key=lambda found: found["seconds"]))


main(*sys.argv[1:])
