"""Scores a wave from the bank, and checks the scores."""

import logging

from data_checks import check_scores
from programme.draft import WaveDraft
from programme.edition import Edition
from programme.findings import found
from programme.scoring import finish, score_findings, score_wave
from tasks.stage import stage

log = logging.getLogger("vertiscale")


@stage("score {draft.subject} {draft.wave}")
def score(draft: WaveDraft) -> Edition:
    log.info("%s %s: scoring", draft.subject, draft.wave)
    result, scale = score_wave(draft), draft.programme.rules.scale
    assert result.rows is not None
    expected = draft.marked.sittings - len(result.rows.set_aside)
    groups, own = draft.marked.groups.values(), draft.programme.rules.expectations
    gates = check_scores(
        result.rows.scores, expected, scale.min, scale.max, groups=groups, expectations=own
    ).gates
    draft.require(found("scores", (gate for gate in gates if not gate.name.startswith("expect_"))))
    draft.require(found("data", (gate for gate in gates if gate.name.startswith("expect_"))))
    draft.require(score_findings(draft, result))
    return finish(draft, result)
