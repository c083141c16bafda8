"""`vertiscale link`: linking constants between two item-parameter tables."""

import logging
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from irt.errors import InputError
from irt.models import PolytomousModel

log = logging.getLogger("vertiscale")


def link(
    source: Annotated[Path, Argument(metavar="FROM", help="Item parameters on the scale to be changed.")],
    target: Annotated[Path, Argument(metavar="TO", help="Item parameters on the scale to keep.")],
    method: Annotated[
        Literal["mean-mean", "mean-sigma", "haebara", "stocking-lord"] | None,
        Option(help="One method. By default all four are shown, and --out uses stocking-lord."),
    ] = None,
    D: Annotated[float, Option("--D", help="The tables' D in logistic(D a (theta - b)): 1 or 1.7.")] = 1,
    target_D: Annotated[float | None, Option("--to-D", help="TO's own D, if it differs.")] = None,
    polytomous: Annotated[
        PolytomousModel | None, Option(help="For items with several steps and no model in their row.")
    ] = None,
    exclude: Annotated[list[str] | None, Option(help="An item that is no anchor. Repeatable.")] = None,
    weights: Annotated[Literal["uniform", "normal"], Option(help="Of the points on [-4, 4].")] = "uniform",
    points: Annotated[int, Option(min=2, max=1000, help="Where the curves are compared.")] = 40,
    symmetric: Annotated[bool, Option("--symmetric", help="Compare the curves on both scales.")] = False,
    out: Annotated[Path | None, Option(help="Write FROM's items on TO's scale, with TO's D.")] = None,
) -> None:
    """Print, as CSV, the A and B for which theta on TO's scale is A theta + B. Equal ids are one item."""
    from irt import files, linking
    from irt.tables import items_table

    target_D = D if target_D is None else target_D
    old = files.read_item_parameters(source, D=D, polytomous=polytomous)
    new = files.read_item_parameters(target, D=target_D, polytomous=polytomous)
    if out is not None and out.resolve() in (source.resolve(), target.resolve()):
        raise InputError(f"--out would overwrite {out}, which is one of the tables to link.")
    if unknown := sorted(set(exclude or ()) - old.keys() - new.keys()):
        raise InputError(f"--exclude names {', '.join(unknown)}, which neither table holds.")
    anchors = {item_id: old[item_id] for item_id in (old.keys() & new.keys()) - set(exclude or ())}
    if not anchors:
        raise InputError(f"{source} and {target} have no item id in common to link by.")

    quadrature = linking.Quadrature(points=points, weights=weights, symmetric=symmetric)
    chosen = method or "stocking-lord"
    links = {chosen: linking.linking_constants(anchors, new, chosen, quadrature)}
    for other in () if method else (name for name in linking.METHODS if name != chosen):
        try:
            links[other] = linking.linking_constants(anchors, new, other, quadrature)
        except InputError as error:
            log.warning("%s", error)

    log.info("Slopes are read with D = %g in %s and D = %g in %s.", D, source, target_D, target)
    if out is not None:
        files.write_csv(items_table((item.rescaled(*links[chosen]) for item in old.values()), target_D), out)
        log.info("Wrote %s, by the %s link.", out, chosen)
    print("method,A,B,anchors")
    for name in filter(links.__contains__, linking.METHODS):
        print(f"{name},{links[name].stretch:.6f},{links[name].shift:.6f},{len(anchors)}")


COMMANDS = [link]
