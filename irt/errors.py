"""The failures that are not faults in Vertiscale: bad input, and a gate that blocks."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from irt.gates import Gate


class InputError(ValueError):
    """Bad usage or input (exit status 2). The message says what was found, where, and what to do.

    Quote with `!r` any text that could be a student's id, name or answer: quoted text never reaches Prefect.
    Put the product's own words in backticks.
    """


class Unavailable(InputError):
    """Something that is needed is busy or does not answer, so trying again may succeed."""


@contextmanager
def noting(problems: list[InputError]) -> Iterator[None]:
    """Adds an InputError to `problems` and goes on. Passing trouble is raised, so that it is tried again."""
    try:
        yield
    except Unavailable:
        raise
    except InputError as problem:
        problems.append(problem)


def all_of(problems: Sequence[InputError], most: int = 20) -> InputError:
    """Returns one error that lists these, a line each, so that a user can mend them all at once."""
    lines = list(dict.fromkeys(line for problem in problems for line in str(problem).splitlines()))
    more = [f"There are {len(lines) - most:,} more problems."] if len(lines) > most else []
    return InputError("\n".join([*lines[:most], *more]))


class Blocked(Exception):
    """A gate refused the result (exit status 3)."""

    def __init__(self, message: str, gates: Sequence[Gate] = ()) -> None:
        super().__init__(message)
        self.gates = tuple(gates)


# Unlike an apostrophe, a quotation mark opens outside a word. The lookahead lets matches overlap, so a stray
# mark in a file's name can only cause more to be withheld.
_QUOTED = re.compile(
    r"""(?<![\w.!?)'"]) (?= ( b? (['"]) (?: \\. | (?!\2). )* \2? ) )
    | (?= ( ` (?: vertiscale | encoding: | format: ) \ [^`]* ` ) )""",
    re.VERBOSE,
)


def withheld(message: str) -> str:
    """An error's message without its quoted text. A suggested command or encoding keeps its own quotes."""
    shown, hidden_until, command_until = "", 0, 0
    for found in _QUOTED.finditer(message):
        if found[3] and found.start() >= hidden_until:
            command_until = found.end(3)
        elif found[1] and found.start() >= command_until:
            if found.start() >= hidden_until:
                shown += f"{message[hidden_until : found.start()]}[withheld]"
            hidden_until = max(hidden_until, found.end(1))
    return shown + message[hidden_until:]
