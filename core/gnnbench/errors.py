"""Errors whose message is written for the user: the thing, the cause and the next step."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """A setting or a file cannot be used. The command exits with 2."""


class RunError(RuntimeError):
    """Valid input could not be trained to the end. The command exits with 1."""


def suggest(wrong: str, valid: Iterable[str]) -> str:
    """A sentence that names the choice nearest to `wrong`, or lists them when none is near."""
    choices = {choice.lower(): choice for choice in valid}
    if near := difflib.get_close_matches(wrong.lower(), choices, n=1, cutoff=0.6):
        return f'Did you mean "{choices[near[0]]}"?'
    names = list(choices.values())
    if not names:
        return "There is none to choose from."
    return f"Choose from: {', '.join(names[:24])}{', …' if len(names) > 24 else '.'}"


def missing_extra(extra: str, purpose: str) -> InputError:
    return InputError(
        f'{purpose} needs the "{extra}" extra. In the gnnbench checkout, run: pip install ".[{extra}]"'
    )


class Stopped(Exception):
    """The run was asked to stop, and has saved a checkpoint to resume from."""
