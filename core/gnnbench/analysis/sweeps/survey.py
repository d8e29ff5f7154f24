"""The check of a whole sweep against its data, before anything trains. It also fills the dataset cache."""

from gnnbench.analysis.sweeps.control import read_design
from gnnbench.analysis.sweeps.folder import SweepFolder
from gnnbench.analysis.sweeps.grid import configure, expand
from gnnbench.config.facts import Facts
from gnnbench.config.schema import Config
from gnnbench.runs.folder import write_json
from gnnbench.tasks.build import facts_for
from gnnbench.training.experiment import load_source, prepare


def survey(folder: SweepFolder) -> None:
    design = read_design(folder)
    facts: dict[str, Facts] = {}

    def facts_of(config: Config) -> Facts:
        if (key := _labelling(config)) not in facts:
            facts[key] = facts_for(config, load_source(config))
        return facts[key]

    grid = expand(design, facts_of)
    configs = (configure(design.base, values)[1] for values in grid.points)
    for config in {_labelling(config): config for config in configs}.values():
        prepare(config, load_source(config))
    trials = [] if design.trials else [{"values": values} for values in grid.points]
    write_json(folder.resolved, {"trials": trials, "notes": grid.notes})


def _labelling(config: Config) -> str:
    return config.model_dump_json(include={"data", "task"})
