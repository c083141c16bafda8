"""programme.yaml: every setting of a programme, how it is read, and the commented file that `init` writes."""

import re
from collections.abc import Iterable
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Literal

import jinja2
import yaml
from pydantic import BeforeValidator, Field, PositiveInt, field_validator

from data_checks.expectations import Expectation
from data_checks.limits import DataLimits
from irt.checking.limits import FitLimits
from irt.errors import InputError
from irt.files.layout import Layout, Names
from irt.files.reading import Reading
from irt.files.text import label
from irt.inference.options import ConvergenceLimits, Options, Sampler
from irt.inference.priors import Priors
from irt.labels import natural_sorted
from irt.linking.limits import LinkLimits
from irt.models import AUTO, BinaryModel
from irt.report.settings import ReportSettings
from irt.results.edition import Edition
from irt.results.summary import Summary
from irt.scoring.settings import Scale
from irt.settings import Settings

RULES_FILE = "programme.yaml"
_ON_READING = {*Layout.model_fields, "sources"} - {"columns", "ignore", "attributes"}


class Limits(FitLimits, LinkLimits, DataLimits, ConvergenceLimits):
    max_share_corrected: float = Field(default=0.1, ge=0, le=1)
    """Of the students that a group was calibrated on, the share that one correction may change."""


class StartingBank(Settings):
    file: str
    D: float = Field(gt=0)
    """No default: reading 1.7 as 1 would flatten every item without a sign."""
    subject: str | None = None
    """None: every subject."""


def _one_or_more(value: object) -> object:
    if isinstance(value, str):
        raise ValueError(f"state the table's D too, as in {{file: {value}, D: 1.7}}")
    return [value] if isinstance(value, dict) else value


class Rules(Reading):
    model: BinaryModel = AUTO
    waves: Names = ()
    grades: Names = ()
    reference_grade: str | None = None
    starting_bank: Annotated[tuple[StartingBank, ...], BeforeValidator(_one_or_more)] = ()
    screening: bool = True
    scale: Scale = Scale()
    estimator: Literal["wle", "ml", "map", "eap"] = "wle"
    growth: bool = True
    plausible_values: int = Field(default=0, ge=0, le=100)
    predictive_draws: int = Field(default=0, ge=0, le=1000)
    gates: Limits = Limits()
    expectations: dict[str, Expectation] = Field(default_factory=dict)
    item_estimates: Literal["eap", "map"] = "eap"
    priors: Priors = Priors()
    sampler: Sampler = Sampler()
    seed: int | None = Field(default=None, ge=0)
    approval: Literal["automatic", "manual"] = "automatic"
    report: ReportSettings = ReportSettings()
    schedule: str = "*/5 * * * *"
    dask: Annotated[PositiveInt | str | None, Field(union_mode="left_to_right")] = None

    @field_validator("waves", "grades")
    @classmethod
    def _each_once(cls, labels: tuple[str, ...]) -> tuple[str, ...]:
        labels = tuple(label(text) for text in labels)
        if len(set(labels)) < len(labels):
            raise ValueError("a label is listed twice")
        return labels

    @field_validator("reference_grade")
    @classmethod
    def _as_in_the_files(cls, grade: str | None) -> str | None:
        return grade and label(grade)

    @field_validator("dask")
    @classmethod
    def _workers_or_address(cls, dask: int | str | None) -> int | str | None:
        if isinstance(dask, str) and "://" not in dask:
            raise ValueError("give a number of local workers, or an address such as tcp://127.0.0.1:8786")
        return dask

    @property
    def options(self) -> Options:
        return Options(
            item_estimates=self.item_estimates,
            priors=self.priors,
            sampler=self.sampler,
            limits=ConvergenceLimits(max_r_hat=self.gates.max_r_hat, min_ess=self.gates.min_ess),
            seed=self.seed,
        )

    @property
    def databases(self) -> list[str]:
        """The names of the sources that are queries on a database."""
        return [name for name, layout in self.sources.items() if layout.database]

    def wave_order(self, waves: Iterable[str]) -> list[str]:
        return _in_order(waves, self.waves, "wave")

    def grade_order(self, grades: Iterable[str]) -> list[str]:
        return _in_order(grades, self.grades, "grade")

    def summary(self, edition: Edition) -> Summary:
        assert edition.pin is not None
        waiting = [grade for scored in edition.waves.values() for grade in scored.waiting]
        grades = self.grade_order(waiting + [grade for _, grade in [*edition.groups, *edition.populations]])
        waves, scale = self.wave_order(edition.waves), self.scale.pinned(edition.pin.unit)
        if scale.cuts_from:  # New cuts may start from a wave that this subject did not sit.
            scale = scale.model_copy(update={"cuts_from": {wave: self.scale_in(wave).cuts for wave in waves}})
        return Summary(edition, scale, waves, grades, self.growth, self.plausible_values)

    def scale_in(self, wave: str) -> Scale:
        """Returns the scale with the cuts that hold in this wave."""
        return self.scale.in_wave(wave, self.wave_order([wave, *self.scale.cuts_from]))

    def bank_for(self, subject: str) -> StartingBank | None:
        by_subject = {bank.subject: bank for bank in self.starting_bank}
        return by_subject.get(subject, by_subject.get(None))

    def marking(self) -> dict[str, Any]:
        """What turns stored answers into marks."""
        return self.model_dump(mode="json", include=set(Reading.model_fields) - _ON_READING)

    def scoring(self) -> dict[str, Any]:
        """What turns marks into scores."""
        scale = {f"scale.{name}": getattr(self.scale, name) for name in ("min", "max", "decimals")}
        return {"estimator": self.estimator, "growth": self.growth, **scale}

    def on_results(self) -> dict[str, Any]:
        """Everything but when and where a run happens, and the expectations, which may list students."""
        return self.model_dump(mode="json", exclude={"approval", "schedule", "dask", "expectations"})


def _in_order(labels: Iterable[str], listed: tuple[str, ...], kind: str) -> list[str]:
    labels = natural_sorted(set(labels))
    if not listed:
        return labels
    if unlisted := [text for text in labels if text not in listed]:
        raise InputError(
            f"{RULES_FILE}: `{kind}s:` lacks the {kind} {', '.join(unlisted)}. Add it in its place."
        )
    return sorted(labels, key=listed.index)


class _TextLoader(yaml.BaseLoader):
    """Leaves types to the settings. YAML would read `no` as false, `010` as 8 and `2026.10` as 2026.1."""

    def construct_scalar(self, node: Any) -> Any:
        return None if node.style is None and node.value in ("", "~", "null") else node.value

    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
        keys = [key.value for key, _ in node.value]
        for place, (key, _) in enumerate(node.value):
            if key.value in keys[:place]:
                raise yaml.MarkedYAMLError(problem=f"`{key.value}` is set twice", problem_mark=key.start_mark)
        # A key with nothing after it keeps its default.
        return {
            key: value for key, value in super().construct_mapping(node, deep).items() if value is not None
        }


def load_rules(folder: str | Path) -> Rules:
    path = Path(folder) / RULES_FILE
    try:
        settings = yaml.load(path.read_bytes(), _TextLoader)
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(
            f"{folder} is not a programme: it has no {RULES_FILE}. See `vertiscale init`."
        ) from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        advice = " Put a value that starts with * or & in quotes." * bool(
            re.search("alias|anchor", str(error))
        )
        raise InputError(f"{path}{line}: {error.problem}.{advice}") from None
    except (yaml.YAMLError, OSError) as error:
        raise InputError(f"{path} cannot be read as UTF-8 text: {error}") from None
    if not isinstance(settings, dict | None):
        raise InputError(f"{path} must hold lines such as `model: 2pl`, with a space after the colon.")
    return Rules.checked(settings or {}, path)


def inline(value: object) -> str:
    # Inside a list YAML writes any value on one line, and without an end-of-document mark.
    text = yaml.safe_dump([value], default_flow_style=True, allow_unicode=True, sort_keys=False, width=2**20)
    return text.strip()[1:-1]


def rules_text(**settings: Any) -> str:
    """The commented programme.yaml. What is not given stays a comment with its default or an example."""
    given = Rules.model_validate(settings).model_dump(mode="json", exclude_unset=True, exclude_defaults=True)
    defaults = Rules().model_dump(mode="json")

    def setting(name: str, example: object = None) -> str:
        if name in given:
            return f"{name}: {inline(given[name])}"
        if example is None and isinstance(defaults[name], dict) and len(defaults[name]) > 3:
            return "\n".join([f"# {name}:", *(f"#   {k}: {inline(v)}" for k, v in defaults[name].items())])
        return f"# {name}: {inline(defaults[name] if example is None else example)}"

    template = files("programme").joinpath("rules.yaml.jinja").read_text(encoding="utf-8")
    return jinja2.Template(template, keep_trailing_newline=True).render(setting=setting)
