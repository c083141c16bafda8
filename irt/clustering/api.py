"""From a file, a frame or marked answers to a clustering."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from irt.clustering.binary import bicluster
from irt.clustering.result import Clustering
from irt.clustering.settings import ClusterOptions, Method
from irt.clustering.solution import Solution, sizes_of
from irt.connectivity import connectivity_gate
from irt.errors import Blocked, InputError
from irt.files import Reading, read_dataset
from irt.files.table import Source
from irt.files.text import listing
from irt.gates import Gate, at_most, blocking
from irt.labels import natural_sorted
from irt.responses import MISSING, Responses

log = logging.getLogger("vertiscale")

LEAST_STUDENTS, LEAST_ITEMS = 10, 3
MAX_ITEMS, MAX_CELLS = 2000, 100_000_000
MAX_UNFOLDED_ITEMS, MAX_UNFOLDED_CLASSES = 200, 10
# This ratio lets through a rating whose top option nobody happened to choose.
MAX_RANGE_RATIO = 1.4


def cluster(
    data: Source,
    method: Method | None = None,
    classes: int | None = None,
    fields: int | None = None,
    *,
    monotone: bool | None = None,
    seed: int | None = None,
    items: Source | None = None,
    **reading: Any,
) -> Clustering:
    """Sorts the students of a wide or long table into classes, and its items into fields.

    Args:
        data: A file or a data frame of responses.
        method: By default, right and wrong answers are ranklustered and graded answers are unfolded.
        classes: The number of classes or ranks. By default it is chosen by fit.
        fields: The number of fields. By default it is chosen by fit.
        monotone: Whether each field's profile must rise from class to class. By default the data decide.
        seed: The seed of an unfolding. By default it is a hash of the answers.
        items: An item table, with keys, scores or domains.
        reading: The settings of `irt.files.Reading`, such as `ignore`.
    """
    given = {"method": method, "classes": classes, "fields": fields, "monotone": monotone, "seed": seed}
    options = ClusterOptions.checked(given)
    dataset = read_dataset(data, items=items, rules=Reading.checked(reading))
    labels = [name for name in ("wave", "grade") if dataset.students[name].nunique() > 1]
    domains = {entry.item_id: entry.domain for group in dataset.marked for entry in group.entries}
    return cluster_responses(dataset.scoring, dataset.students[["student_id", *labels]], options, domains)


def cluster_responses(
    responses: Responses, students: pd.DataFrame, options: ClusterOptions, domains: Mapping[str, str] = {}
) -> Clustering:
    """Clusters marked `responses` under `options`. `students` names each row, and is copied to the result.

    `domains` gives the domain of each item that has one, from which the fields are named.
    """
    # Shojima's start breaks ties between items by position, so the file's order must not reach it.
    item_ids = natural_sorted(item_id for item_id, count in responses.answered.items() if count)
    answered = (responses.categories != MISSING).any(axis=1)
    used = responses.of_items(set(item_ids))
    method = options.method or ("unfolding" if _graded(used) else "ranklustering")
    _require_suitable(used, int(answered.sum()), method, options)
    scores = _scores(used.of_students(answered), item_ids, binary=method != "unfolding")
    if np.nanmin(scores) == np.nanmax(scores):
        raise InputError("Every answer has the same score, so there is nothing to sort by.")
    solution = _solve(scores, item_ids, method, options)
    gates = [*solution.gates, *_empty_gates(solution), *_range_gates(used, method)]
    notes = [*_choices(solution, method, options), *solution.notes]
    for note in (*notes, *(gate.detail for gate in gates if gate.verdict == "warn")):
        log.info("%s", note)
    return Clustering(
        method=method,
        solution=solution._replace(gates=gates, notes=notes),
        scores=scores,
        roll=students.reset_index(drop=True),
        rows=np.flatnonzero(answered),
        all_item_ids=responses.item_ids,
        item_ids=item_ids,
        domains=[domains.get(item_id, "") for item_id in item_ids],
    )


def _graded(responses: Responses) -> list[str]:
    return [item.item_id for item in responses.items if item.categories > 2]


def _require_suitable(responses: Responses, students: int, method: Method, options: ClusterOptions) -> None:
    items = len(responses.items)
    for count, least, asked, noun, kind in (
        (students, LEAST_STUDENTS, options.classes, "students", "classes"),
        (items, LEAST_ITEMS, options.fields, "items", "fields"),
    ):
        if count < least:
            raise InputError(f"Clustering needs at least {least} {noun} with answers, and there are {count}.")
        if asked and asked > count:
            raise InputError(f"{asked} {kind} were asked for, but only {count} {noun} have answers.")
    if items > MAX_ITEMS or students * items > MAX_CELLS:
        raise InputError(
            f"Clustering takes at most {MAX_ITEMS:,} items and {MAX_CELLS:,} students times items, and there "
            f"are {students:,} students and {items:,} items. Cluster each grade or paper on its own."
        )
    if method != "unfolding" and (graded := _graded(responses)):
        raise InputError(
            f"{method.capitalize()} needs right or wrong answers, but there are more than two scores on "
            f"{listing(graded)}. Use --method unfolding, give a key in --items, or leave those items out."
        )
    if method == "unfolding" and options.monotone is not None:
        raise InputError("Unfolding has no monotone profiles. That setting is for the binary methods.")
    if method == "unfolding" and (
        items > MAX_UNFOLDED_ITEMS or (options.classes or 0) > MAX_UNFOLDED_CLASSES
    ):
        raise InputError(
            f"Unfolding takes at most {MAX_UNFOLDED_ITEMS} items and {MAX_UNFOLDED_CLASSES} classes."
        )
    if blocking([gate := connectivity_gate({"the test": responses})]):
        raise Blocked(
            "Some students share no answered item with the rest, so their classes could not be compared. "
            "Cluster each paper on its own.",
            [gate],
        )


def _scores(responses: Responses, item_ids: Sequence[str], binary: bool) -> np.ndarray:
    """Returns float[student, item], with NaN for no answer. If `binary`, an item's higher score is 1."""
    columns = {item.item_id: (item, column) for column, item in enumerate(responses.items)}
    scores = np.empty((len(responses), len(item_ids)), order="F")
    for place, item_id in enumerate(item_ids):
        item, column = columns[item_id]
        # MISSING is -1, so it picks the NaN at the end.
        scores[:, place] = np.array([*((0, 1) if binary else item.scores), np.nan])[
            responses.categories[:, column]
        ]
    return scores


def _solve(scores: np.ndarray, item_ids: Sequence[str], method: Method, options: ClusterOptions) -> Solution:
    if method != "unfolding":
        ranked = method == "ranklustering"
        return bicluster(scores, options.classes, options.fields, ranked=ranked, monotone=options.monotone)
    from irt.clustering.unfolding.fit import unfold  # The binary methods need not wait for JAX to load.

    return unfold(scores, item_ids, options.classes, options.fields, options.seed)


def _choices(solution: Solution, method: Method, options: ClusterOptions) -> list[str]:
    notes = []
    for name, asked, count in (
        ("classes", options.classes, solution.students.shape[1]),
        ("fields", options.fields, solution.items.shape[1]),
    ):
        if asked is None:
            noun = "ranks" if (name, method) == ("classes", "ranklustering") else name
            edge = ", the most that were tried" if count == solution.candidates[name].max() else ""
            notes.append(f"The number of {noun} was chosen by fit: {count}{edge}.")
    if options.classes is None and solution.students.shape[1] == 1:
        notes.append("The answers show no distinct kinds of student.")
    return notes


def _empty_gates(solution: Solution) -> list[Gate]:
    gates = []
    for name, kind, member, memberships in (
        ("empty_classes", "class", "student", solution.students),
        ("empty_fields", "field", "item", solution.items),
    ):
        empty = np.flatnonzero(sizes_of(memberships) == 0) + 1
        detail = f"Every {kind} has members."
        if len(empty):
            detail = (
                f"Empty: {listing(f'{kind} {number}' for number in empty)}. No {member} is most likely there."
            )
        gates.append(at_most(name, len(empty), 0, detail, otherwise="warn"))
    return gates


def _range_gates(responses: Responses, method: Method) -> list[Gate]:
    if method != "unfolding":
        return []
    lowest = min(item.scores[0] for item in responses.items)
    tops = sorted({item.scores[-1] for item in responses.items})
    ratio = (tops[-1] - lowest) / (tops[0] - lowest)
    detail = "The items' scores have about the same range."
    if ratio > MAX_RANGE_RATIO:
        detail = (
            f"The items' top scores differ ({listing(f'{top:g}' for top in tops)}). Unfolding reads all "
            "answers on one scale, so items may share a field only because they are worth the same."
        )
    return [at_most("score_ranges", ratio, MAX_RANGE_RATIO, detail, otherwise="warn")]
