"""One config under each sampling strategy, with all else held the same. It loads without torch."""

from gnnbench.config.conflicts import conflicts
from gnnbench.config.defaults import task_kind
from gnnbench.config.facts import Facts
from gnnbench.config.keys import kinds
from gnnbench.config.schema import Config
from gnnbench.config.settings import Settings, merge, overlay


def with_sampler(asked: Config, sampler: Settings) -> Config:
    """The keys that the user set stay where the new kind has them too."""
    settings = merge(asked.as_dict(), {"sampler": sampler})
    if "fanout" in asked.sampler.model_fields_set and "fanout" not in settings["sampler"]:
        settings = overlay({"model": {"layers": len(asked.as_dict()["sampler"]["fanout"])}}, settings)
    if sampler["kind"] == "sgc" and "layer" in asked.model.model_fields_set:
        settings["model"] |= {"layer": "mlp", "options": {}}
    return Config.model_validate(settings)


def on_auto(asked: Config) -> Config:
    """With none of the user's `[sampler]` keys."""
    return with_sampler(with_sampler(asked, {"kind": "full"}), {"kind": "auto"})


def strategies(asked: Config, facts: Facts) -> list[Config]:
    """Every strategy that suits the task. Of whole graphs, `auto` is the one that makes minibatches."""
    whole_graphs = task_kind(asked, facts) in ("graph", "isomorphism")
    configs = (with_sampler(asked, {"kind": k}) for k in kinds("sampler") if whole_graphs or k != "auto")
    return [config for config in configs if not conflicts(config, facts)]
