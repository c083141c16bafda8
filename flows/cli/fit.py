"""`vertiscale fit`: one calibration, with no programme and no Prefect."""

from collections import Counter
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from flows.cli import options
from irt.errors import Blocked, InputError
from irt.models import AUTO, FAMILIES, AnyModel, FamilyName, PolytomousModel

if TYPE_CHECKING:
    from irt.analysis import Analysis

_model = partial(Option, case_sensitive=False, help="For items with two scores, or as --polytomous.")
Model = Annotated[FamilyName, _model()]
Polytomous = Annotated[
    PolytomousModel | None, Option(case_sensitive=False, help="For items with more scores. By default grm.")
]
Count = Annotated[int | None, Option(rich_help_panel="Sampler, for each chain")]
_more = partial(Option, rich_help_panel="More tables")


def fit(
    file: options.ResponseFile,
    out: options.Out,
    model: Annotated[AnyModel, _model()] = "2pl",
    polytomous: Polytomous = None,
    group: Annotated[str | None, Option(metavar="COL", help="The column that makes the groups.")] = None,
    reference: Annotated[
        str | None, Option(metavar="LABEL", help="The group at N(0, 1). By default the first in order.")
    ] = None,
    items: options.Items = None,
    fixed: Annotated[Path | None, Option(help="Item parameters to hold fixed. They set the scale.")] = None,
    D: Annotated[float, Option("--D", help="1 or 1.7, for --fixed and the tables written.")] = 1,
    estimator: Annotated[Literal["wle", "ml", "map", "eap"], Option(help="Of abilities.")] = "wle",
    method: Annotated[Literal["mcmc", "nuts", "map"], Option(help="map is quick, and not gated.")] = "mcmc",
    item_estimates: Annotated[Literal["eap", "map"], Option(help="Posterior means, or the mode.")] = "eap",
    priors: Annotated[
        Literal["default", "flat"], Option(help="flat imitates maximum likelihood.")
    ] = "default",
    prior: Annotated[
        list[str] | None,
        Option(metavar="NAME=PRIOR", help="One prior, such as 'slope=half-normal(2)'. Repeatable."),
    ] = None,
    informed_by: Annotated[
        Path | None, Option(help="Earlier item parameters, on which the difficulties' priors centre.")
    ] = None,
    seed: Annotated[int | None, Option(help="By default from the answers.")] = None,
    chains: Count = None,
    warmup: Count = None,
    draws: Count = None,
    max_draws: Count = None,
    thin: Count = None,
    min_ess: Annotated[float, Option(help="The gate's limit, which can only be raised.")] = 400,
    attribute: Annotated[list[str] | None, _more(metavar="COL", help="Check DIF by it. Repeatable.")] = None,
    plausible_values: Annotated[int, _more(min=0, max=100, help="Draws of each ability.")] = 0,
    predictive_draws: Annotated[int, _more(min=0, max=1000, help="For Bayesian p-values, such as 200.")] = 0,
    compare: Annotated[
        list[str] | None, _more(metavar="MODEL", help="Compare by PSIS-LOO with this model. Repeatable.")
    ] = None,
    blank: Annotated[
        Literal["not-presented", "omitted"] | None,
        Option(help="What a blank means. Omitted is wrong; by default it is not presented."),
    ] = None,
    column: options.Columns = None,
    ignore: options.Ignore = None,
    missing: options.Missing = None,
    omitted: options.Omitted = None,
    encoding: options.Encoding = "utf-8",
    sheet: options.Sheet = None,
) -> None:
    """Calibrate one file and score its students. Nothing is published."""
    from flows.cli.terminal import print_warnings
    from irt import analysis, checking, files
    from irt.inference.priors import Priors

    analysis.RESULTS.require_free(out, file, items, fixed, informed_by)
    rivals = _rivals(compare or [])
    if method == "map" and (rivals or plausible_values or predictive_draws):
        raise InputError(
            "--compare, --plausible-values and --predictive-draws need draws, so not --method map."
        )
    stated = (Priors.flat() if priors == "flat" else Priors()).model_dump() | _named(prior or [])
    if informed_by:
        stated = Priors.checked(stated).informed_by(informed_by).model_dump()
    sampler = {"chains": chains, "warmup": warmup, "draws": draws, "max_draws": max_draws, "thin": thin}
    chosen = models(model, polytomous)
    fit_with = partial(
        analysis.fit,
        file,
        group=group,
        reference=reference,
        items=items,
        # Read once, or a rival's --polytomous would change what the table's steps mean.
        fixed=files.read_item_parameters(fixed, D, chosen.get("polytomous")) if fixed else None,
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
    result, more, refusals = fit_with(**chosen), {}, []
    if result.refusal:
        raise Blocked(f"{result.refusal} See {result.write(out, title=file.name)}.")
    if plausible_values:
        more["plausible_values"] = result.plausible_values(plausible_values)
    if predictive_draws:
        more["predictive"] = result.predictive(predictive_draws)
    fits = {_name(result): result.fit}
    for name in rivals:
        rival = fit_with(**chosen | models(name, None))
        if rival.refusal:
            refusals.append(f"The {name} is left out of the comparison. {rival.refusal}")
        elif fits.setdefault(_name(rival), rival.fit) is not rival.fit:
            print(f"--compare {name} changes nothing: no item can take that model and lacks one of its own.")
    if len(fits) > 1:
        more["comparison"] = checking.compare(result.responses, fits)
        print(more["comparison"].round(1).to_string(index=False))
    report = result.write(out, title=file.name, **more)
    if refusals:
        raise Blocked(f"{' '.join(refusals)} The other results are in {out}.")
    print(result.groups[["grade", "n", "mean", "sd", "mean_se"]].round(3).to_string(index=False))
    print_warnings("the fit", [gate for gate in result.fit_gates if gate.verdict == "warn"])
    verdict = "The convergence gate passed." if result.fit.promotable else "This is a mode, and is not gated."
    print(f"Log-likelihood {result.fit.log_likelihood:.3f}. {verdict}\n{report}")


def models(model: str, polytomous: str | None) -> dict[str, Any]:
    if model == AUTO or not FAMILIES[model].polytomous:
        return {"model": model} | ({"polytomous": polytomous} if polytomous else {})
    if polytomous not in (None, model):
        raise InputError(f"--model {model} and --polytomous {polytomous} contradict each other.")
    return {"polytomous": model}


def _rivals(names: list[str]) -> list[str]:
    rivals = list(dict.fromkeys(name.lower() for name in names))
    if unknown := [name for name in rivals if name not in (AUTO, *FAMILIES)]:
        raise InputError(f"--compare takes {', '.join([AUTO, *FAMILIES])}, not {unknown[0]}.")
    return rivals


def _name(result: "Analysis") -> str:
    """The name comes from the items, since `--items` and `--fixed` override the model that was asked for."""
    counts = Counter(sorted(item.model for item in result.fit.items.values()))
    return " + ".join(f"{count} {name}" if len(counts) > 1 else name for name, count in counts.items())


def _named(priors: list[str]) -> dict[str, Any]:
    pairs = (text.partition("=") for text in priors)
    named: dict[str, Any] = {name.strip(): prior for name, _, prior in pairs}
    if len(named) < len(priors):
        raise InputError("--prior names one prior twice.")
    if "difficulties" in named:
        import yaml

        try:
            named["difficulties"] = yaml.load(named["difficulties"], yaml.BaseLoader)  # Keeps 007 as text.
        except yaml.YAMLError:
            raise InputError("Write --prior 'difficulties={ITEM: [[MEAN, SD]], ...}'.") from None
    return named


COMMANDS = [fit]
