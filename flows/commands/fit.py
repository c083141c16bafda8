"""`vertiscale fit`: one calibration, with no programme and no Prefect."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import typer

from flows import options
from irt.errors import Blocked, InputError

ModelName = Literal["rasch", "1pl", "2pl", "3pl", "4pl", "5pl", "ogive", "grm", "gpcm"]
Model = Annotated[
    ModelName,
    typer.Option(
        case_sensitive=False, help="For items with two scores; grm or gpcm stands for --polytomous."
    ),
]
Polytomous = Annotated[
    Literal["grm", "gpcm"] | None,
    typer.Option(case_sensitive=False, help="For items with more than two scores. By default grm."),
]
Count = Annotated[int | None, typer.Option(rich_help_panel="Sampler, for each chain")]
_MORE = "More tables"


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
    attribute: Annotated[
        list[str] | None,
        typer.Option(metavar="COL", help="Check DIF by this column. Repeatable.", rich_help_panel=_MORE),
    ] = None,
    plausible_values: Annotated[
        int, typer.Option(min=0, max=100, help="Draws of each ability.", rich_help_panel=_MORE)
    ] = 0,
    predictive_draws: Annotated[
        int,
        typer.Option(
            min=0, max=1000, help="Replicates for Bayesian p-values, such as 200.", rich_help_panel=_MORE
        ),
    ] = 0,
    compare: Annotated[
        list[str] | None,
        typer.Option(
            metavar="MODEL", help="Compare by PSIS-LOO with this model. Repeatable.", rich_help_panel=_MORE
        ),
    ] = None,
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
    from irt import analysis, checking
    from irt.inference.priors import Priors

    analysis.RESULTS.require_free(out, file, items, fixed)
    rivals = _rivals(compare or [])
    if method == "map" and (rivals or plausible_values or predictive_draws):
        raise InputError(
            "--compare, --plausible-values and --predictive-draws need draws, so not --method map."
        )
    stated = (Priors.flat() if priors == "flat" else Priors()).model_dump() | _named(prior or [])
    sampler = {"chains": chains, "warmup": warmup, "draws": draws, "max_draws": max_draws, "thin": thin}
    fit_with = partial(
        analysis.fit,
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
        attributes=attribute,
        **options.reading(column, ignore, missing, omitted, encoding, sheet),
    )
    chosen = models(model, polytomous)
    result, more, refusals = fit_with(**chosen), {}, []
    if result.refusal:
        raise Blocked(f"{result.refusal} See {result.write(out, title=file.name)}.")
    if plausible_values:
        more["plausible_values"] = result.plausible_values(plausible_values)
    if predictive_draws:
        more["predictive"] = result.predictive(predictive_draws)
    fits = {_name(chosen, rivals): result.fit}
    for name in rivals:
        rival = fit_with(**chosen | models(name, None))
        if rival.refusal:
            refusals.append(f"The {name} is left out of the comparison. {rival.refusal}")
        else:
            fits[_name(chosen | models(name, None), rivals)] = rival.fit
    if len(fits) > 1:
        more["comparison"] = checking.compare(result.responses, fits)
        print(more["comparison"].round(1).to_string(index=False))
    report = result.write(out, title=file.name, **more)
    if refusals:
        raise Blocked(f"{' '.join(refusals)} The other results are in {out}.")
    print(result.groups[["grade", "n", "mean", "sd", "mean_se"]].round(3).to_string(index=False))
    verdict = "The convergence gate passed." if result.fit.promotable else "This is a mode, and is not gated."
    print(f"Log-likelihood {result.fit.log_likelihood:.3f}. {verdict}\n{report}")


def models(model: str, polytomous: str | None) -> dict[str, Any]:
    if model not in ("grm", "gpcm"):
        return {"model": model} | ({"polytomous": polytomous} if polytomous else {})
    if polytomous not in (None, model):
        raise InputError(f"--model {model} and --polytomous {polytomous} contradict each other.")
    return {"polytomous": model}


def _rivals(names: list[str]) -> list[str]:
    rivals = list(dict.fromkeys(name.lower() for name in names))
    if unknown := [name for name in rivals if name not in get_args(ModelName)]:
        raise InputError(f"--compare takes {', '.join(get_args(ModelName))}, not {unknown[0]}.")
    return rivals


def _name(settings: dict[str, Any], rivals: list[str]) -> str:
    """Of the kinds of item whose model the comparison varies."""
    both = {"model": "2pl", "polytomous": "grm"} | settings
    return " + ".join(name for kind, name in both.items() if any(kind in models(r, None) for r in rivals))


def _named(priors: list[str]) -> dict[str, str]:
    return {name.strip(): prior for name, _, prior in (text.partition("=") for text in priors)}


COMMANDS = [fit]
