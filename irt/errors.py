"""The failures that are not faults in Vertiscale: bad input, and a gate that blocks."""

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
