"""Whether cells are molecules, judged without RDKit, which may not be installed."""

import re
from collections.abc import Iterable

_BRACKETED = re.compile(r"\[\d*[A-Za-z*][a-z]?@{0,2}(H\d?)?([-+]+\d?)?(:\d+)?\]")
_PLAIN = re.compile(r"(Cl|Br|[BCNOPSFIbcnops*])(Cl|Br|[-BCNOPSFIbcnops*=#$:/\\().%0-9])*")


def is_molecule(cell: str) -> bool:
    """It has SMILES' symbols alone, and closes its rings, which an id such as `c1` does not."""
    plain = _BRACKETED.sub("*", cell)
    return bool(_PLAIN.fullmatch(plain)) and not any(plain.count(digit) % 2 for digit in "0123456789")


def are_molecules(cells: Iterable[str | None]) -> bool:
    """A few may be invalid."""
    verdicts = [is_molecule(cell) for cell in cells if cell]
    return any(verdicts) and 3 * sum(verdicts) >= 2 * len(verdicts)
