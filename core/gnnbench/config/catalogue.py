"""The datasets that `data.name` can name: what they are, where their files lie, and where those come from.

Sizes are static so that panels and defaults need no loading. For the larger sets of small graphs, nodes
and edges are the published means times the number of graphs.
"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from gnnbench.config.data import Data, Generator
from gnnbench.config.facts import Facts
from gnnbench.errors import InputError, suggest
from gnnbench.paths import cache_dir, shared_data_dir

Family = Literal[
    "Built-in", "Planetoid", "WebKB", "Actor", "Heterophilous", "Amazon", "Coauthor", "CitationFull",
    "Flickr", "Reddit", "TU", "MoleculeNet", "OGB",
]  # fmt: skip
GENERATED = "communities"
ATOM_FEATURES, BOND_FEATURES = 72, 10


@dataclass(frozen=True)
class Download:
    url: str
    files: tuple[str, ...]
    """What it must yield, relative to the entry's folder. A .zip may hold more."""


@dataclass(frozen=True)
class Entry:
    name: str
    family: Family
    summary: str
    facts: Facts
    folder: str = ""
    """The folder that holds `raw`, below a data folder, as PyG or OGB lays it out."""
    downloads: tuple[Download, ...] = ()
    metric: str | None = None
    hits_k: int | None = None
    directed: bool = False
    """Of an OGB set, whose files list an undirected edge once and so cannot show it."""
    columns: tuple[int, int, int] = (0, 0, 0)
    """Of a MoleculeNet table: the position of the SMILES, of the first label, and the number of labels."""

    @property
    def files(self) -> tuple[str, ...]:
        return tuple(file for download in self.downloads for file in download.files)


def _node(nodes: int, edges: int, features: int, splits: int = 0) -> Facts:
    return Facts("node", nodes, edges, features, labelled=("node",), splits=splits)


def _link(nodes: int, edges: int, features: int) -> Facts:
    return Facts("link", nodes, edges, features, splits=1)


def _graphs(graphs: int, nodes: int, edges: int, features: int, edge_features: int = 0) -> Facts:
    return Facts("graph", nodes, edges, features, graphs, edge_features, labelled=("graph",))


def _molecules(graphs: int, nodes: int, edges: int) -> Facts:
    return replace(_graphs(graphs, nodes, edges, ATOM_FEATURES, BOND_FEATURES), molecules=True)


def generated_edges(generator: Generator) -> int:
    """Undirected edges of the generated graph, which is at most complete."""
    return round(generator.nodes * min(generator.degree, generator.nodes - 1) / 2)


def _generated(generator: Generator) -> Facts:
    return _node(generator.nodes, 2 * generated_edges(generator), generator.features)


def _each(url: str, *names: str) -> tuple[Download, ...]:
    return tuple(Download(f"{url}/{name}", (f"raw/{name}",)) for name in names)


def _planetoid(folder: str, summary: str, facts: Facts) -> Entry:
    name = folder.lower()
    parts = ("x", "tx", "allx", "y", "ty", "ally", "graph", "test.index")
    files = _each(
        "https://github.com/kimiyoung/planetoid/raw/master/data", *(f"ind.{name}.{p}" for p in parts)
    )
    return Entry(name, "Planetoid", summary, facts, f"Planetoid/{folder}", files)


def _geom_gcn(name: str, summary: str, facts: Facts) -> Entry:
    url = "https://raw.githubusercontent.com/graphdml-uiuc-jlu/geom-gcn/master"
    source = "film" if name == "actor" else name
    files = _each(f"{url}/new_data/{source}", "out1_node_feature_label.txt", "out1_graph_edges.txt")
    files += _each(f"{url}/splits", *(f"{source}_split_0.6_0.2_{i}.npz" for i in range(10)))
    if name == "actor":
        return Entry(name, "Actor", summary, facts, "Actor", files)
    return Entry(name, "WebKB", summary, facts, f"WebKB/{name}", files)


def _heterophilous(name: str, summary: str, facts: Facts, metric: str = "accuracy") -> Entry:
    files = _each("https://github.com/yandex-research/heterophilous-graphs/raw/main/data", f"{name}.npz")
    return Entry(name, "Heterophilous", summary, facts, f"HeterophilousGraphDataset/{name}", files, metric)


def _shchur(family: Family, folder: str, file: str, summary: str, facts: Facts) -> Entry:
    files = _each("https://github.com/shchur/gnn-benchmark/raw/master/data/npz", f"{file}.npz")
    return Entry(folder.lower(), family, summary, facts, f"{family}/{folder}", files)


def _citation_full(name: str, summary: str, facts: Facts) -> Entry:
    folder = name.removesuffix("_full")
    files = _each("https://github.com/abojchevski/graph2gauss/raw/master/data", f"{folder}.npz")
    return Entry(name, "CitationFull", summary, facts, f"CitationFull/{folder}", files)


def _tu(folder: str, summary: str, facts: Facts) -> Entry:
    parts = ["A", "graph_indicator", "graph_labels"]
    parts += ["node_labels"] * bool(facts.features) + ["edge_labels"] * bool(facts.edge_features)
    url = f"https://www.chrsmrrs.com/graphkerneldatasets/{folder}.zip"
    files = Download(url, tuple(f"raw/{folder}_{part}.txt" for part in parts))
    return Entry(folder.lower(), "TU", summary, facts, f"TUDataset/{folder}", (files,), "accuracy")


def _molecule_net(name: str, file: str, columns: tuple[int, int, int], nodes: int, edges: int) -> Entry:
    summary, graphs, metric = _MOLECULES[name]
    url = f"https://deepchemdata.s3-us-west-1.amazonaws.com/datasets/{file}"
    files = (Download(url, (f"raw/{file.removesuffix('.gz')}",)),)
    facts = _molecules(graphs, nodes, edges)
    return Entry(name, "MoleculeNet", summary, facts, f"MoleculeNet/{name}", files, metric, columns=columns)


def _ogb(name: str, archive: str, split: str, summary: str, facts: Facts, metric: str) -> Entry:
    task, ending = facts.task, "pt" if facts.task == "link" else "csv.gz"
    raw = ["edge", "num-node-list", "num-edge-list"] + [f"{task}-label"] * bool(facts.labelled)
    raw += ["node-feat"] * bool(facts.features) + ["edge-feat"] * bool(facts.edge_features)
    files = [f"raw/{part}.csv.gz" for part in raw]
    files += [f"split/{split}/{part}.{ending}" for part in ("train", "valid", "test")]
    download = Download(f"https://snap.stanford.edu/ogb/data/{task}proppred/{archive}.zip", tuple(files))
    return Entry(name, "OGB", summary, replace(facts, splits=1), name.replace("-", "_"), (download,), metric)


def _ogb_molecules(name: str, graphs: int, nodes: int, bonds: int) -> Entry:
    summary, _, metric = _MOLECULES[name]
    archive = f"csv_mol_download/{'lipophilicity' if name == 'lipo' else name}"
    facts = replace(_molecules(graphs, nodes, bonds), molecules=False)
    return _ogb(f"ogbg-mol{name}", archive, "scaffold", f"{summary}, as OGB splits it", facts, metric)


_MOLECULES = {
    "esol": ("Water solubility of molecules", 1128, "rmse"),
    "freesolv": ("Hydration free energy of molecules", 642, "rmse"),
    "lipo": ("Lipophilicity of molecules", 4200, "rmse"),
    "bace": ("Inhibition of BACE-1", 1513, "roc_auc"),
    "bbbp": ("Passage of the blood-brain barrier", 2050, "roc_auc"),
    "hiv": ("Inhibition of HIV, a rare label", 41_127, "roc_auc"),
    "tox21": ("12 toxicity assays, with blanks", 7831, "roc_auc"),
    "toxcast": ("617 toxicity assays, with blanks", 8597, "roc_auc"),
    "sider": ("27 kinds of side effect of drugs", 1427, "roc_auc"),
    "clintox": ("Approval and toxicity of drugs in trials", 1484, "roc_auc"),
    "muv": ("17 screening assays, very rare labels", 93_087, "average_precision"),
    "pcba": ("128 PubChem assays, with blanks", 437_929, "average_precision"),
}
_FLICKR = tuple(
    Download(f"https://drive.usercontent.google.com/download?id={key}&confirm=t", (f"raw/{file}",))
    for file, key in {
        "adj_full.npz": "1crmsTbd1-2sEXsGwa2IKnIB7Zd3TmUsy",
        "feats.npy": "1join-XdvX3anJU_MLVtick7MgeAQiWIZ",
        "class_map.json": "1uxIkbtg5drHTsKt-PAsZZ4_yJmgFmle9",
        "role.json": "1htXCtuktuCW8TR8KiKfrFDAxUgekQoV7",
    }.items()
)
_REDDIT = Download("https://data.dgl.ai/dataset/reddit.zip", ("raw/reddit_data.npz", "raw/reddit_graph.npz"))

# fmt: off
CATALOGUE: tuple[Entry, ...] = (
    Entry(GENERATED, "Built-in", "Generated communities of any size; no download", _generated(Generator())),
    Entry("karate", "Built-in", "Zachary's karate club; no download", _node(34, 156, 34, 1)),
    _planetoid("Cora", "Citations of machine-learning papers, 7 topics", _node(2708, 10_556, 1433, 1)),
    _planetoid("CiteSeer", "Citations of computer-science papers, 6 topics", _node(3327, 9104, 3703, 1)),
    _planetoid("PubMed", "Citations of papers on diabetes, 3 topics", _node(19_717, 88_648, 500, 1)),
    _shchur("Amazon", "Photo", "amazon_electronics_photo", "Camera goods bought together, 8 kinds",
            _node(7650, 238_162, 745)),
    _shchur("Amazon", "Computers", "amazon_electronics_computers", "Computer goods bought together, 10 kinds",
            _node(13_752, 491_722, 767)),
    _shchur("Coauthor", "CS", "ms_academic_cs", "Computer scientists who wrote together, 15 fields",
            _node(18_333, 163_788, 6805)),
    _shchur("Coauthor", "Physics", "ms_academic_phy", "Physicists who wrote together, 5 fields",
            _node(34_493, 495_924, 8415)),
    _citation_full("dblp", "Citations in DBLP, 4 fields", _node(17_716, 105_734, 1639)),
    _citation_full("cora_ml", "The machine-learning part of Cora, 7 topics", _node(2995, 16_316, 2879)),
    _citation_full("cora_full", "The whole of Cora, 70 topics", _node(19_793, 126_842, 8710)),
    _citation_full("citeseer_full", "A larger CiteSeer, 6 topics", _node(4230, 10_674, 602)),
    _citation_full("pubmed_full", "PubMed with no published split", _node(19_717, 88_648, 500)),
    _geom_gcn("texas", "Linked university web pages, 5 kinds", _node(183, 325, 1703, 10)),
    _geom_gcn("cornell", "Linked university web pages, 5 kinds", _node(183, 298, 1703, 10)),
    _geom_gcn("wisconsin", "Linked university web pages, 5 kinds", _node(251, 515, 1703, 10)),
    _geom_gcn("actor", "Actors named on one Wikipedia page, 5 classes", _node(7600, 30_019, 932, 10)),
    _heterophilous("minesweeper", "A synthetic grid with mines", _node(10_000, 78_804, 7, 10), "roc_auc"),
    _heterophilous("tolokers", "Crowd workers, some banned", _node(11_758, 1_038_000, 10, 10), "roc_auc"),
    _heterophilous("questions", "Users who answer each other", _node(48_921, 307_080, 301, 10), "roc_auc"),
    _heterophilous("roman_empire", "Words of an article, 18 roles", _node(22_662, 65_854, 300, 10)),
    _heterophilous("amazon_ratings", "Goods bought together, 5 ratings", _node(24_492, 186_100, 300, 10)),
    Entry("flickr", "Flickr", "Related images, 7 tags", _node(89_250, 899_756, 500, 1), "Flickr", _FLICKR),
    Entry("reddit", "Reddit", "Posts with common commenters, 41 forums", _node(232_965, 114_615_892, 602, 1),
          "Reddit", (_REDDIT,)),
    _tu("MUTAG", "Mutagenic molecules", _graphs(188, 3371, 7442, 7, 4)),
    _tu("PROTEINS", "Proteins: enzyme or not", _graphs(1113, 43_471, 162_088, 3)),
    _tu("ENZYMES", "Enzymes, 6 classes", _graphs(600, 19_580, 74_564, 3)),
    _tu("DD", "Large proteins: enzyme or not", _graphs(1178, 334_925, 1_686_092, 89)),
    _tu("NCI1", "Compounds screened against lung cancer", _graphs(4110, 122_747, 265_506, 37)),
    _tu("NCI109", "Compounds screened against ovarian cancer", _graphs(4127, 122_500, 265_200, 38)),
    _tu("PTC_MR", "Molecules that cause cancer in rats", _graphs(344, 4915, 10_108, 18, 4)),
    _tu("IMDB-BINARY", "Actors' circles, 2 genres", _graphs(1000, 19_773, 193_062, 0)),
    _tu("IMDB-MULTI", "Actors' circles, 3 genres", _graphs(1500, 19_500, 197_800, 0)),
    _tu("COLLAB", "Physicists' circles, 3 fields", _graphs(5000, 372_500, 24_572_000, 0)),
    _tu("REDDIT-BINARY", "Threads: questions or discussion", _graphs(2000, 859_200, 1_991_000, 0)),
    _molecule_net("esol", "delaney-processed.csv", (-1, -2, 1), 14_991, 30_856),
    _molecule_net("freesolv", "SAMPL.csv", (1, 2, 1), 5600, 10_800),
    _molecule_net("lipo", "Lipophilicity.csv", (2, 1, 1), 113_568, 247_798),
    _molecule_net("bace", "bace.csv", (0, 2, 1), 51_577, 111_536),
    _molecule_net("bbbp", "BBBP.csv", (-1, -2, 1), 49_068, 105_842),
    _molecule_net("hiv", "HIV.csv", (0, -1, 1), 1_049_163, 2_259_376),
    _molecule_net("tox21", "tox21.csv.gz", (-1, 0, 12), 145_256, 301_802),
    _molecule_net("toxcast", "toxcast_data.csv.gz", (0, 1, 617), 160_800, 330_100),
    _molecule_net("sider", "sider.csv.gz", (0, 1, 27), 47_900, 100_900),
    _molecule_net("clintox", "clintox.csv.gz", (0, 1, 2), 38_700, 82_400),
    _molecule_net("muv", "muv.csv.gz", (-1, 0, 17), 2_253_000, 4_896_000),
    _molecule_net("pcba", "pcba.csv.gz", (-1, 0, 128), 11_386_000, 24_612_000),
    replace(_ogb("ogbn-arxiv", "arxiv", "time", "Citations on arXiv, 40 subjects",
                 replace(_node(169_343, 1_166_243, 128), timed=True), "accuracy"), directed=True),
    _ogb("ogbn-products", "products", "sales_ranking", "Goods bought together, 47 kinds",
         _node(2_449_029, 61_859_140, 100), "accuracy"),
    _ogb("ogbn-proteins", "proteins", "species", "Associated proteins, 112 functions",
         replace(_node(132_534, 39_561_252, 0), edge_features=8), "roc_auc"),
    replace(_ogb("ogbl-collab", "collab", "time", "Future collaborations of authors",
                 replace(_link(235_868, 1_285_465, 128), timed=True), "hits_at_k"), hits_k=50),
    replace(_ogb("ogbl-ddi", "ddi", "target", "Interactions of drugs",
                 _link(4267, 1_334_889, 0), "hits_at_k"), hits_k=20),
    replace(_ogb("ogbl-ppa", "ppassoc", "throughput", "Associations of proteins",
                 _link(576_289, 30_326_273, 58), "hits_at_k"), hits_k=100),
    replace(_ogb("ogbl-citation2", "citation-v2", "time", "Missing citations of papers",
                 replace(_link(2_927_963, 30_561_187, 128), timed=True), "mrr"), directed=True),
    _ogb_molecules("esol", 1128, 14_991, 15_428),
    _ogb_molecules("freesolv", 642, 5600, 5400),
    _ogb_molecules("lipo", 4200, 113_568, 123_899),
    _ogb_molecules("bace", 1513, 51_577, 55_768),
    _ogb_molecules("bbbp", 2039, 49_068, 52_921),
    _ogb_molecules("hiv", 41_127, 1_049_163, 1_129_688),
    _ogb_molecules("tox21", 7831, 145_459, 151_095),
    _ogb_molecules("toxcast", 8576, 161_000, 165_200),
    _ogb_molecules("sider", 1427, 47_900, 50_450),
    _ogb_molecules("clintox", 1477, 38_700, 41_200),
    _ogb_molecules("muv", 93_087, 2_253_000, 2_448_000),
    _ogb_molecules("pcba", 437_929, 11_386_000, 12_306_000),
    _ogb("ogbg-ppa", "ogbg_ppi_medium", "species", "Neighborhoods of proteins, 37 taxa",
         _graphs(158_100, 38_482_000, 358_270_000, 0, 7), "accuracy"),
)
# fmt: on


def lookup(name: str) -> Entry | None:
    """The entry of that name in any letter case, with - and _ alike."""
    wanted = name.strip().lower().replace("_", "-")
    return next((entry for entry in CATALOGUE if entry.name.replace("_", "-") == wanted), None)


def find(name: str) -> Entry:
    if entry := lookup(name):
        return entry
    nearest = suggest(name, (entry.name for entry in CATALOGUE))
    raise InputError(f'The catalogue has no dataset "{name}". {nearest}')


def download_folder(entry: Entry) -> Path:
    return cache_dir() / "downloads" / entry.folder


def shared_folders(entry: Entry) -> list[Path]:
    """Where the entry may lie already. These folders are only ever read."""
    shared = shared_data_dir()
    if shared is None:
        return []
    roots = [shared, shared / "ogb", shared.parent / "ogb"] if entry.family == "OGB" else [shared]
    return [root / entry.folder for root in roots]


def locate(entry: Entry) -> Path | None:
    """The first folder that has all the entry's files."""
    folders = (*shared_folders(entry), download_folder(entry))
    return next((folder for folder in folders if all((folder / f).is_file() for f in entry.files)), None)


def is_on_disk(entry: Entry) -> bool:
    """Whether it loads with no download."""
    return locate(entry) is not None


def known_facts(data: Data) -> Facts | None:
    """The facts that are known without reading anything, which those of files are not."""
    if data.name is None:
        return None
    entry = find(data.name)
    return _generated(data.generator) if entry.name == GENERATED else entry.facts
