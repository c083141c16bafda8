"""Item families, one curve definition each. The settings and the command line take their choices from here.

These modules import no array library until a curve is computed, which keeps `--help` quick.
"""

from typing import TYPE_CHECKING, Literal

from irt.models import graded, logistic, ogive, partial_credit

_MODULES = logistic, ogive, graded, partial_credit
FAMILIES = {family.name: family for module in _MODULES for family in module.FAMILIES}

AUTO = "auto"
"""This is no family. It has the 2PL or the 3PL chosen for each item from the answers."""

if TYPE_CHECKING:
    FamilyName = str
    BinaryModel = str
    PolytomousModel = str
    AnyModel = str
else:
    FamilyName = Literal[*FAMILIES]
    BinaryModel = Literal[AUTO, *(name for name, family in FAMILIES.items() if not family.polytomous)]
    PolytomousModel = Literal[*(name for name, family in FAMILIES.items() if family.polytomous)]
    AnyModel = Literal[AUTO, FamilyName]
