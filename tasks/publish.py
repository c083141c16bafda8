"""Ends a step: with a release, or with the record of a block."""

import logging

from irt.errors import Blocked
from programme import actions
from programme.draft import WaveDraft
from programme.edition import Edition
from programme.programme import Programme
from programme.publishing import preparing
from programme.publishing.reports import blocked_tables
from programme.publishing.tables import Tables
from programme.step import Step
from programme.store.releases import Release
from tasks.announce import announce, announce_releases, show_tables
from tasks.stage import stage

log = logging.getLogger("vertiscale")


@stage("prepare {step.label}")
def prepare(programme: Programme, step: Step, edition: Edition) -> Release | None:
    if preparing.changes_nothing(programme, step, edition):
        log.info("%s: the %s changes nothing", step.subject, step.purpose)
        programme.store.releases.discard(step.subject)
        return None
    tables = Tables(programme, edition)
    release = preparing.prepare(tables, step)
    show_tables(step, tables.gates, tables.anchors, tables.trend)
    if programme.rules.approval == "manual":
        announce("prepared", programme, step, release=release.number, code=release.code)
    return release


@stage("publish {release.subject} release {release.number}")
def publish(programme: Programme, release: Release) -> None:
    actions.go_live(programme, release, "its gates passed")
    announce_releases(programme, release.subject)


@stage("report block {draft.subject} {draft.wave}")
def report_block(draft: WaveDraft, step: Step, error: Blocked) -> str:
    """Returns the message for people."""
    draft.note(error)
    block = preparing.record_block(draft, step)
    show_tables(step, **blocked_tables(draft))
    gates = sorted({finding.gate.name for finding in block.findings if finding.blocks})
    announce("blocked", draft.programme, step, gates=gates, message=block.message)
    return block.message
