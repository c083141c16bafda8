"""Item families, one curve definition each. The settings and the command line take their choices from here.

These modules import no array library until a curve is computed, which keeps `--help` quick.
"""

from typing import TYPE_CHECKING, Literal

from irt.models import graded, logistic, ogive, partial_credit

_MODULES = logistic, ogive, graded, partial_credit
FAMILIES = {family.name: family for module in _MODULES for family in module.FAMILIES}

if TYPE_CHECKING:
    BinaryModel = str
    PolytomousModel = str
    AnyModel = str
else:
    BinaryModel = Literal[*(name for name, family in FAMILIES.items() if not family.polytomous)]
    PolytomousModel = Literal[*(name for name, family in FAMILIES.items() if family.polytomous)]
    AnyModel = Literal[BinaryModel, PolytomousModel]
