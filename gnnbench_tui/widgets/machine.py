"""Memory over a run, and the devices of the machine."""

from dataclasses import replace

from rich.text import Text

from gnnbench.runs.gpus import Gpu, Occupant
from gnnbench.runs.telemetry import Machine
from gnnbench.runs.view import RunView
from gnnbench_tui.cli.formats import MISSING, duration, size
from gnnbench_tui.widgets.columns import bar, between, table
from gnnbench_tui.widgets.plot import Plot, Series


def memory_lines(view: RunView, width: int, height: int) -> list[Text]:
    """A gauge against the device's total, and under it the history, at a scale that shows its shape."""
    memory, sample = view.memory.last, view.samples.last
    if memory and memory.reserved is not None:
        used, total = memory.used, memory.total
        curves = {
            "card": [(s.time, s.gpu_used) for s in view.samples.points if s.gpu_used is not None],
            "reserved": [(m.time, m.reserved or 0) for m in view.memory.points],
            "allocated": [(m.time, m.used) for m in view.memory.points],
        }
    elif sample:
        used, total = sample.resident, sample.ram_total
        curves = {"resident": [(s.time, s.resident) for s in view.samples.points]}
    elif memory:
        used, total = memory.used, memory.total
        curves = {"resident": [(m.time, m.used) for m in view.memory.points]}
    else:
        return Plot([])(width, height)
    curves = {name: points for name, points in curves.items() if points}
    peak = max(memory.peak if memory else 0, used)
    top = max(peak, *(value for points in curves.values() for _, value in points))
    top = total if total and top > total / 3 else top + top // 5
    unit, suffix = (2**30, "G") if top >= 2**31 else (2**20, "M")
    start = min(points[0][0] for points in curves.values())
    styles = ("faint", "muted", "accent")[-len(curves) :]
    series = [
        Series([time - start for time, _ in points], [value / unit for _, value in points], style,
               f"{name} {size(points[-1][1])}")
        for (name, points), style in zip(curves.items(), styles, strict=True)
    ]  # fmt: skip
    words = Text.assemble((" peak ", "muted"), size(peak), (f" of {size(total)}", "muted"))
    gauge = (
        bar(width - words.cell_len, (used / total, "accent"), (peak / total, "muted")) if total else Text()
    )
    plot = Plot(series, y_range=(0, top / unit), y_text=lambda value: f"{value:g}{suffix}")
    return [Text.assemble(gauge, words), *replace(plot, x_text=duration)(width, height - 1)]


def machine_lines(machine: Machine, view: RunView, width: int, height: int) -> list[Text]:
    """Each GPU on one line, with its name and occupants too where there is room."""
    ram, load = machine.ram, machine.cpu_percent
    readings = [("CPU", load / 100, f"{load:.0f}% of {machine.cores} cores")]
    readings += [("RAM", ram.used / ram.total, f"{size(ram.used)} of {size(ram.total)}")]
    room = max(width - 7 - max(len(words) for *_, words in readings), 4)
    lines = table((), [(name, bar(room, (share, "muted")), words) for name, share, words in readings])
    if not machine.gpus:
        sample = view.samples.last if view.state.alive else None
        own = f"This run: {sample.cpu_percent / 100:.1f} cores · {size(sample.resident)}" if sample else ""
        return [*lines, Text(), Text("No GPU.", "muted"), Text(own, "muted")]
    here = view.state.alive and view.state.host == machine.host
    others = [_others(gpu, view.state.pid if here else None) for gpu in machine.gpus]
    roomy = height >= len(lines) + 2 * len(machine.gpus)
    rows = [_gpu_cells(gpu, ours=here and view.state.device == f"cuda:{gpu.index}") for gpu in machine.gpus]
    if not roomy:
        for row, found in zip(rows, others, strict=True):
            row.append(Text(f"{len(found)} other" if found else "", "warn"))
    if (room := width - 2 - table((), rows)[0].cell_len) >= 4:
        for row, gpu in zip(rows, machine.gpus, strict=True):
            row.insert(1, bar(room, ((gpu.used or 0) / (gpu.total or 1), str(row[0].style) or "muted")))
    cards = []
    for line, gpu, found in zip(table((), rows), machine.gpus, others, strict=True):
        cards += [line, between(Text(f"  {gpu.name or MISSING}", "muted"), _named(found), width)][: 1 + roomy]
    return cards + lines


def _gpu_cells(gpu: Gpu, *, ours: bool) -> list[Text]:
    return [
        Text(f"GPU {gpu.index}", "accent" if ours else ""),
        Text(f"{size(gpu.used)}/{size(gpu.total)}"),
        Text(MISSING if gpu.utilisation is None else f"{gpu.utilisation:3}%"),
        Text(MISSING if gpu.temperature is None else f"{gpu.temperature}°C"),
    ]


def _others(gpu: Gpu, own_pid: int | None) -> list[Occupant] | None:
    """The largest first. In a container the driver gives the host's pids, so there this run is among them."""
    if gpu.occupants is None:
        return None
    return sorted((one for one in gpu.occupants if one.pid != own_pid), key=lambda one: -(one.used or 0))


def _named(others: list[Occupant] | None) -> Text:
    if not others:
        return Text(f"processes {MISSING}" if others is None else "no other process", "muted")
    more = f" +{len(others) - 1}" if len(others) > 1 else ""
    return Text(f"pid {others[0].pid} {size(others[0].used)}{more}", "warn")
