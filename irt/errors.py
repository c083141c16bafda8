"""The two failures that are not faults of ours."""

from collections.abc import Sequence

from irt.gates import Gate


class InputError(ValueError):
    """Bad usage or input (exit status 2). The message says what was found, where, and what to do."""


class Blocked(Exception):
    """A gate refused the result (exit status 3)."""

    def __init__(self, message: str, gates: Sequence[Gate] = ()) -> None:
        super().__init__(message)
        self.gates = tuple(gates)
