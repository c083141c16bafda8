"""`vertiscale fit`: one calibration, with no programme and no Prefect."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from flows import options
from irt.errors import Blocked, InputError

Model = Annotated[
    Literal["rasch", "1pl", "2pl", "3pl", "4pl", "5pl", "ogive", "grm", "gpcm"],
    typer.Option(
        case_sensitive=False, help="For items with two scores; grm or gpcm stands for --polytomous."
    ),
]
Polytomous = Annotated[
    Literal["grm", "gpcm"] | None,
    typer.Option(case_sensitive=False, help="For items with more than two scores. By default grm."),
]
Count = Annotated[int | None, typer.Option(rich_help_panel="Sampler, for each chain")]


def fit(
    file: options.ResponseFile,
    out: options.Out,
    model: Model = "2pl",
    polytomous: Polytomous = None,
    group: Annotated[
        str | None, typer.Option(metavar="COL", help="The column that makes the groups.")
    ] = None,
    reference: Annotated[
        str | None, typer.Option(metavar="LABEL", help="The group at N(0, 1). By default the first in order.")
    ] = None,
    items: options.Items = None,
    fixed: Annotated[
        Path | None, typer.Option(help="Item parameters to hold fixed. They set the scale.")
    ] = None,
    D: Annotated[float, typer.Option("--D", help="1 or 1.7, for --fixed and the tables written.")] = 1,
    estimator: Annotated[Literal["wle", "ml", "map", "eap"], typer.Option(help="Of abilities.")] = "wle",
    method: Annotated[
        Literal["mcmc", "nuts", "map"], typer.Option(help="map is quick, and not gated.")
    ] = "mcmc",
    item_estimates: Annotated[
        Literal["eap", "map"], typer.Option(help="Posterior means, or the mode.")
    ] = "eap",
    priors: Annotated[
        Literal["default", "flat"], typer.Option(help="flat imitates maximum likelihood.")
    ] = "default",
    prior: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=PRIOR", help="One prior, such as 'slope=half-normal(2)'. Repeatable."),
    ] = None,
    seed: Annotated[int | None, typer.Option(help="By default from the answers.")] = None,
    chains: Count = None,
    warmup: Count = None,
    draws: Count = None,
    max_draws: Count = None,
    thin: Count = None,
    min_ess: Annotated[float, typer.Option(help="The gate's limit, which can only be raised.")] = 400,
    blank: Annotated[
        Literal["not-presented", "omitted"] | None,
        typer.Option(help="What a blank means. Omitted is wrong; by default it is not presented."),
    ] = None,
    column: options.Columns = None,
    ignore: options.Ignore = None,
    missing: options.Missing = None,
    omitted: options.Omitted = None,
    encoding: options.Encoding = "utf-8",
    sheet: options.Sheet = None,
) -> None:
    """Calibrate one file and score its students. Nothing is published."""
    from irt import analysis
    from irt.inference.priors import Priors

    analysis.RESULTS.require_free(out, file, items, fixed)
    stated = (Priors.flat() if priors == "flat" else Priors()).model_dump() | _named(prior or [])
    sampler = {"chains": chains, "warmup": warmup, "draws": draws, "max_draws": max_draws, "thin": thin}
    result = analysis.fit(
        file,
        group=group,
        reference=reference,
        items=items,
        fixed=fixed,
        D=D,
        estimator=estimator,
        method=method,
        item_estimates=item_estimates,
        priors=stated,
        sampler={name: count for name, count in sampler.items() if count is not None},
        limits={"min_ess": min_ess},
        seed=seed,
        blank=blank,
        **models(model, polytomous),
        **options.reading(column, ignore, missing, omitted, encoding, sheet),
    )
    report = result.write(out, title=file.name)
    if result.refusal:
        raise Blocked(f"{result.refusal} See {report}.")
    print(result.groups[["grade", "n", "mean", "sd", "mean_se"]].round(3).to_string(index=False))
    verdict = "The convergence gate passed." if result.fit.promotable else "This is a mode, and is not gated."
    print(f"Log-likelihood {result.fit.log_likelihood:.3f}. {verdict}\n{report}")


def models(model: str, polytomous: str | None) -> dict[str, Any]:
    if model not in ("grm", "gpcm"):
        return {"model": model} | ({"polytomous": polytomous} if polytomous else {})
    if polytomous not in (None, model):
        raise InputError(f"--model {model} and --polytomous {polytomous} contradict each other.")
    return {"polytomous": model}


def _named(priors: list[str]) -> dict[str, str]:
    return {name.strip(): prior for name, _, prior in (text.partition("=") for text in priors)}


COMMANDS = [fit]
