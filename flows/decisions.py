"""The commands `approve`, `waive`, `withdraw` and `rollback` as flows, so that the UI can start them."""

from collections.abc import Callable
from typing import Annotated

from prefect import flow
from prefect.runtime import flow_run
from pydantic import StringConstraints

from flows.status_page import status_renewed
from flows.telling import log_to_prefect
from programme import decisions
from programme.programme import Programme
from tasks.stage import Ending
from tasks.states import guarded

Reason = Annotated[str, StringConstraints(pattern=r"\S")]


def _named(verb: str, *parameters: str) -> Callable[[], str]:
    def name() -> str:
        given = [flow_run.parameters.get(parameter) for parameter in parameters]
        words = [", ".join(own) if isinstance(own, list) else str(own) for own in given if own]
        return " ".join([verb, *words])

    return name


def _decide(folder: str, outcome: str, decision: Callable[..., str], *arguments: object) -> Ending:
    programme = Programme.open(folder)
    with log_to_prefect(), programme.locked(), status_renewed(programme):
        return Ending(outcome, decision(programme, *arguments))


@flow(name="vertiscale-approve", flow_run_name=_named("approve", "subject", "code"), persist_result=False)
@guarded
def approve_release(
    folder: str, reason: Reason, code: str | None = None, subject: str | None = None
) -> Ending:
    """Publishes the release that awaits approval.

    Args:
        folder: The programme's folder.
        reason: Why it may go live. Name no student, because Prefect stores this.
        code: The code of the content that you reviewed. The link on the programme's status fills it in.
        subject: Needed where there are several.
    """
    return _decide(folder, "Approved", decisions.approve, subject, code, reason)


@flow(name="vertiscale-waive", flow_run_name=_named("waive", "subject", "gates"), persist_result=False)
@guarded
def waive_gates(
    folder: str, reason: Reason, gates: list[str], code: str | None = None, subject: str | None = None
) -> Ending:
    """Lets a blocked wave pass these gates. The next run publishes it.

    Args:
        folder: The programme's folder.
        reason: Why. It is published with the release. Name no student, because Prefect stores this.
        gates: Their names, as the block gave them.
        code: The code of the findings that you read. The link on the programme's status fills it in.
        subject: Needed where there are several.
    """
    return _decide(folder, "Waived", decisions.waive, subject, gates, reason, code)


@flow(name="vertiscale-withdraw", flow_run_name=_named("withdraw", "file"), persist_result=False)
@guarded
def withdraw_file(folder: str, reason: Reason, file: str | int) -> Ending:
    """Takes a wrongly delivered file out of use. What is published changes only with a run.

    Args:
        folder: The programme's folder.
        reason: Why. Name no student, because Prefect stores this.
        file: The name of a delivered file, or the number of its delivery.
    """
    return _decide(folder, "Withdrawn", decisions.withdraw, str(file), reason)


@flow(name="vertiscale-rollback", flow_run_name=_named("roll back", "subject"), persist_result=False)
@guarded
def roll_back_release(
    folder: str, reason: Reason, release: int | None = None, subject: str | None = None
) -> Ending:
    """Makes an earlier release and its bank live again. The schedule then leaves the subject alone.

    Args:
        folder: The programme's folder.
        reason: Why. Name no student, because Prefect stores this.
        release: The number of the release to go back to. By default the one before the live release.
        subject: Needed where there are several.
    """
    return _decide(folder, "RolledBack", decisions.roll_back, subject, release, reason)
