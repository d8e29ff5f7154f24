"""What the name of a column says about it, in the conventions of SNAP, Gephi, Neo4j, Neptune and habit."""

import re
from typing import Literal

End = Literal["source", "target"]


def vocabulary(text: str) -> frozenset[str]:
    return frozenset(text.split())


_ENDS: dict[End, frozenset[str]] = {
    "source": vocabulary(
        "source src from start sender origin orig payer citing follower head parent caller subject"
    ),
    "target": vocabulary(
        "target tgt dst dest destination to end receiver recipient payee beneficiary cited followee followed "
        "tail child callee object"
    ),
}
_ORDINALS: dict[End, frozenset[str]] = {
    "source": vocabulary("1 a u i x left"),
    "target": vocabulary("2 b v j y right"),
}
_KINDS: dict[End, frozenset[str]] = {
    "source": vocabulary("user customer client member reviewer author buyer drug"),
    "target": vocabulary("item movie film product book song track artist business merchant paper disease"),
}
_NODE = vocabulary("id node vertex name account key idx index")
_ID = vocabulary("id ids uid uuid guid key idx index unnamed num")
_FREE_TEXT = vocabulary("name title desc description url email comment memo note notes")
_LABEL = vocabulary("label labels class target outcome")
_LIKELY_LABEL = vocabulary("fraud fraudulent laundering illicit spam churn bot sar measured exp expt active")
_TIME = vocabulary("time timestamp ts t date datetime day year step epoch when")
_TIME_QUALIFIERS = vocabulary(
    "created at unix utc event transaction tx txn trans stamp ms s published publication"
)
_CODE = vocabulary("type kind category code zip zipcode postcode group department mcc")


def words(name: str) -> tuple[str, ...]:
    """`sourceNodeId`, `SOURCE_NODE_ID` and `:START_ID(User)` as lower-case words."""
    name = re.sub(r"\(.*\)$", "", name) if ":" in name else name
    name = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=\D)(?=\d)", " ", name)
    # Words that lose their capitals when the header is written in one case.
    name = re.sub(
        r"\b(source|target|from|to|src|dst|node|user|item|movie|graph|edge|is|name)(?=node|id\b|fraud|orig|dest)",
        r"\1 ",
        name.casefold(),
    )
    return tuple(re.findall(r"[^\W_]+", name.replace("nodeid", "node id")))


def without_type(header: str) -> str:
    """`dist:int` is the column `dist`."""
    typed = r":(string|int|long|short|byte|float|double|bool|boolean|date|datetime)(\[\]|\(\w+\))?$"
    return re.sub(typed, "", header, flags=re.IGNORECASE) or header


def end_score(name: str, end: End) -> int:
    """2 when the name says only that this is the end of an edge, 1 when it says more, else 0."""
    own = set(words(name))
    return 0 if not own & _ENDS[end] else 2 if own <= _ENDS[end] | _NODE else 1


def are_twins(first: str, second: str) -> bool:
    """Whether they are one name numbered twice, like `id_1` and `id_2`."""
    a, b = words(first), words(second)
    return (
        bool(a and b) and a[:-1] == b[:-1] and a[-1] in _ORDINALS["source"] and b[-1] in _ORDINALS["target"]
    )


def are_kinds(source: str, target: str) -> bool:
    """Whether they name two kinds of node, like `user_id` and `item_id`."""
    ends = ((set(words(source)), _KINDS["source"]), (set(words(target)), _KINDS["target"]))
    return all(own & kinds and own <= kinds | _NODE for own, kinds in ends)


def id_space(name: str) -> str | None:
    """The `User` of Neo4j's `:START_ID(User)`."""
    found = re.search(r":\w+\((.+)\)$", name)
    return found[1] if found else None


def id_score(name: str) -> int:
    """How surely it names its own table's rows, from 0 to 3."""
    own = words(name)
    if re.search(r":id(\(.*\))?$", name.casefold()) or (own and set(own) <= {"id", "node", "vertex"}):
        return 3
    return 2 if is_id(name) else int(own == ("name",))


def is_id(name: str) -> bool:
    own = words(name)
    return bool(own) and (own[-1] in _ID or own[0] in ("id", "unnamed") or own[-1].endswith("chemblid"))


def is_free_text(name: str) -> bool:
    return bool(_FREE_TEXT & set(words(name)[-1:]))


def is_graph(name: str) -> bool:
    own = set(words(name))
    return bool(own & {"graph", "gid"}) and own <= {"graph", "gid", "id", "idx", "index", "name", "indicator"}


def is_smiles(name: str) -> bool:
    return "smiles" in name.casefold()


def is_feature_id(name: str) -> bool:
    own = set(words(name))
    return bool(own & {"feature", "word", "token", "term"}) and len(own - _NODE) == 1


def is_key(name: str) -> bool:
    ends = end_score(name, "source"), end_score(name, "target")
    return id_score(name) >= 2 or 2 in ends or is_smiles(name) or is_graph(name)


def label_score(name: str) -> int:
    """3 for `label`, 2 for `ml_target`, 1 for `isFraud`. A graph database's `~label` is a type, and scores 0."""
    own = set(words(name))
    if name.startswith(("~", ":")) or name in ("labelV", "labelE") or is_id(name):
        return 0
    if own & _LABEL:
        return 3 if len(own) == 1 else 2
    return int(bool(own & _LIKELY_LABEL) or own == {"y"})


def is_other_label(name: str, label: str) -> bool:
    """Whether it is plainly a label too, or is about the same thing as `label`, like `fraud_score`."""
    return label_score(name) > 1 or bool(_LIKELY_LABEL & set(words(name)) & set(words(label)))


def time_score(name: str) -> int:
    """2 when it says only when, like `created_at`; 1 when it may be a duration, like `travel_time`."""
    own = set(words(name))
    if not own & (_TIME | {"at"}):
        return 0
    return 2 if own <= _TIME | _TIME_QUALIFIERS else 1


def is_weight(name: str) -> bool:
    return set(words(name)) - {"edge"} in ({"weight"}, {"weights"}, {"w"}, {"strength"})


def is_code(name: str) -> bool:
    """Whether whole numbers under this name stand for kinds, and have no size."""
    return bool(_CODE & set(words(name)[-1:]))


def is_rating(name: str) -> bool:
    return bool({"rating", "score", "stars", "count", "age"} & set(words(name)))


def same(first: str, second: str) -> bool:
    return fold(first) == fold(second)


def fold(name: str) -> str:
    return without_type(name.strip()).casefold()
