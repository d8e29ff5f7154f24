"""Reading an entry of the catalogue from its folder."""

from dataclasses import replace
from pathlib import Path

from gnnbench.config.catalogue import Entry
from gnnbench.data import node_sets
from gnnbench.data.arrays import graph_dataset
from gnnbench.data.molecules import read_molecule_net
from gnnbench.data.ogb import read_ogb
from gnnbench.data.raw import reading
from gnnbench.data.tu import read_tu
from gnnbench.dataset import Dataset
from gnnbench.progress import Progress


def read_entry(entry: Entry, folder: Path, progress: Progress) -> Dataset:
    with reading(folder):
        match entry.family:
            case "TU":
                dataset = read_tu(folder, attributes=False)
            case "MoleculeNet":
                dataset = read_molecule_net(entry, folder, progress)
            case "OGB":
                dataset = read_ogb(folder, entry, progress)
            case _:
                dataset = graph_dataset(entry.name, _node_arrays(entry, folder))
    return replace(dataset, name=entry.name, metric=entry.metric, hits_k=entry.hits_k)


def _node_arrays(entry: Entry, folder: Path) -> node_sets.Arrays:
    raw, files = folder / "raw", [folder / file for file in entry.files]
    match entry.family:
        case "Planetoid":
            return node_sets.planetoid(raw, entry.name)
        case "WebKB" | "Actor":
            return node_sets.geom_gcn(files, lists_words=entry.family == "Actor")
        case "Heterophilous":
            return node_sets.heterophilous(files[0])
        case "Flickr":
            return node_sets.flickr(raw)
        case "Reddit":
            return node_sets.reddit(raw)
        case "Built-in":
            from torch_geometric.datasets import KarateClub

            return {key: tensor.numpy() for key, tensor in KarateClub()[0]}
        case _:
            return node_sets.bag_of_words(files[0])
