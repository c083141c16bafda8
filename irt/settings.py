"""The base of every block of settings."""

import difflib
from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from irt.errors import InputError


class Settings(BaseModel):
    """Frozen, and strict about unknown keys, so that a misspelt setting is never ignored."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)

    @classmethod
    def checked(cls, values: Mapping[str, Any], source: object = None) -> Self:
        """From what a user wrote, in `source` if that is a file. Any problem is an InputError."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            problems = " ".join(cls._problem(found) for found in error.errors())
            raise InputError(f"{source}: {problems}" if source else problems) from None

    @classmethod
    def setting_names(cls) -> list[str]:
        """Such as `model` and `gates.min_ess`."""
        names = []
        for name, field in cls.model_fields.items():
            inner = field.default.setting_names() if isinstance(field.default, Settings) else []
            names += [name, *(f"{name}.{key}" for key in inner)]
        return names

    @classmethod
    def _problem(cls, found: Any) -> str:
        name = ".".join(str(part) for part in found["loc"])
        if found["type"] != "extra_forbidden":
            cause = found["msg"].removeprefix("Value error, ").rstrip(".")
            if found["type"] == "literal_error":  # The choices are in quotes, which would be withheld.
                cause = cause.replace("'", "`")
            return f"`{name}`: {cause}."
        by_last_part = {known.rpartition(".")[2]: known for known in cls.setting_names()}
        close = difflib.get_close_matches(str(found["loc"][-1]), by_last_part, n=1)
        return f"`{name}` is not a setting." + (f" Did you mean `{by_last_part[close[0]]}`?" if close else "")
