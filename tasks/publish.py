"""Ends a step, with a release or with the record of a block. These are the only stages that write."""

import logging

from irt.gatekeeper import Gatekeeper
from irt.results.edition import Edition
from programme import actions
from programme.programme import Programme
from programme.publishing import preparing
from programme.publishing.reports import blocked_tables
from programme.step import Step
from programme.store.releases import Release
from tasks.announce import announce, announce_history, show_differences, show_findings, show_table
from tasks.stage import in_flow, stage

log = logging.getLogger("vertiscale")


@stage("prepare {step.label}")
def prepare(programme: Programme, step: Step, edition: Edition) -> Release | None:
    if preparing.changes_nothing(programme, edition):
        log.info("%s: the %s changes nothing", step.subject, step.purpose)
        programme.store.releases.discard(step.subject)
        return None
    log.info("%s: writing the release", step.label)
    release, tables = preparing.prepare(programme, step, edition)
    show_findings(step, edition.gates)
    show_table(step, "anchors", tables["anchors"])
    show_table(step, "trend", tables["trend"])
    show_differences(programme, release)
    if in_flow() and programme.rules.approval == "manual":
        message = f"Release {release.number} of {step.subject} ({step.purpose}) awaits approval."
        announce("prepared", programme, step, message, release=release.number, code=release.code)
    return release


@stage("publish {release.subject} release {release.number}")
def publish(programme: Programme, release: Release) -> None:
    actions.go_live(programme, release, "its gates passed")
    if in_flow():
        announce_history(programme, release.subject)


@stage("report block {step.subject} {require.wave}")
def report_block(programme: Programme, step: Step, require: Gatekeeper) -> str:
    """Returns the message for people."""
    block = preparing.record_block(programme, step, require)
    show_findings(step, require.gates)
    show_table(step, "anchors", blocked_tables(require)["anchors"])
    if in_flow():
        gates = sorted({gate.name for gate in block.gates if gate.blocks})
        announce("blocked", programme, step, block.message, gates=gates)
    return block.message
