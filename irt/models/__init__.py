"""Item families, one curve definition each."""

from irt.models import graded, logistic, ogive, partial_credit

FAMILIES = {
    family.name: family for module in (logistic, ogive, graded, partial_credit) for family in module.FAMILIES
}
