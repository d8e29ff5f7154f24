"""How a key is declared, so that the footer, the help, the palette and the user's key map all know it."""

from typing import Any

from textual.binding import Binding, BindingType
from textual.screen import Screen

Bindings = list[BindingType]


def bind(keys: str, action: str, label: str, does: str, *, show: bool = True) -> Binding:
    """`show` gives it a place in the footer. Its label, as in "zoom-out", is its id in the key map."""
    return Binding(keys, action, label, show=show, tooltip=does, id=label.lower().replace(" ", "-"))


def actions(screen: Screen[Any]) -> dict[Binding, list[str]]:
    """What can be done on a screen with its present focus, the nearest first, each with all its keys."""
    found: dict[str, list[Binding]] = {}
    for active in screen.active_bindings.values():
        if active.binding.tooltip and active.enabled:
            found.setdefault(active.binding.action, []).append(active.binding)
    return {same[0]: [screen.app.get_key_display(one) for one in same] for same in found.values()}
