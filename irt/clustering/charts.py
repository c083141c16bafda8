"""A clustering's plots. Each is a Chart, so `.figure()` gives it in Matplotlib."""

from collections.abc import Sequence

import numpy as np

from irt.clustering.result import Clustering
from irt.clustering.solution import Unfolded
from irt.report.charts import INK, MUTED, Axis, Chart, Labels, Line, Mark, Points, Raster, colour

MAP_ROWS = 500
MAP_STUDENTS = 1500
MAP_LABELS = 60


def class_noun(clustering: Clustering) -> str:
    return "Rank" if clustering.method == "ranklustering" else "Class"


def response_map(clustering: Clustering) -> Chart:
    """Draws the answers of `clustering`, sorted by class and field. A row may average many students."""
    solution, scores = clustering.passed(), clustering.scores
    classes, fields = solution.students.argmax(axis=1), solution.items.argmax(axis=1)
    rows = np.lexsort((np.nanmean(scores, axis=1), classes))[::-1]
    columns = np.lexsort((-np.nanmean(scores, axis=0), fields))
    slices = np.array_split(rows, min(MAP_ROWS, len(rows)))
    with np.errstate(invalid="ignore"):
        means = np.array([np.nansum(scores[band], 0) / np.isfinite(scores[band]).sum(0) for band in slices])
    # The slices differ in size by one student, so each is drawn as tall as its share of the students.
    ends = np.cumsum([len(band) for band in slices])
    height = min(len(rows), 2 * MAP_ROWS)
    means = means[np.searchsorted(ends, (np.arange(height) + 0.5) * len(rows) / height)]
    low, high = np.nanmin(scores), np.nanmax(scores)
    (x, field_edges), (y, class_edges) = _bands("Field", fields), _bands(class_noun(clustering), classes)
    across, up = (0, len(columns)), (0, len(rows))
    marks: list[Mark] = [Raster(across, up, values=(means[:, columns] - low) / (high - low))]
    marks += [Line([edge, edge], up, colour(1), width=1) for edge in field_edges]
    marks += [Line(across, [edge, edge], colour(1), width=1) for edge in class_edges]
    shade = "a higher answer" if solution.unfolded else "right"
    return Chart("Answers, sorted", x, y, marks, (560, 460), f"Dark is {shade}; grey is no answer.")


def _bands(label: str, members: np.ndarray) -> tuple[Axis, list[float]]:
    numbers, sizes = np.unique(members, return_counts=True)
    ends = sizes.cumsum()
    ticks = {float(middle): str(number + 1) for middle, number in zip(ends - sizes / 2, numbers, strict=True)}
    return Axis(label, ticks, (0, len(members))), ends[:-1].tolist()


def field_profiles(clustering: Clustering) -> Chart:
    """Draws how each class of `clustering` answers the items of each field."""
    profiles = clustering.profiles.query("items > 0").set_index("field").filter(like="class_")
    places = np.arange(profiles.shape[1])
    marks: list[Mark] = []
    for field, values in profiles.iterrows():
        marks.append(
            Line(places, values, colour(field - 1), clustering.field_names[field - 1], dashed=field > 9)
        )
        marks.append(Points(places, values, colour(field - 1)))
    x = Axis.of_labels(class_noun(clustering), [str(place + 1) for place in places], margin=0.2)
    graded = clustering.method == "unfolding"
    y = Axis("Mean answer") if graded else Axis("Chance of a right answer", limits=(-0.02, 1.02))
    return Chart("Field profiles", x, y, marks, (560, 460))


def joint_map(clustering: Clustering) -> Chart:
    """Draws the students and the items of `clustering`, which must be an unfolding, on one map."""
    solution = clustering.passed()
    unfolded = solution.unfolded
    if unfolded is None:
        raise ValueError("Only unfolding makes a joint map.")
    shown = slice(None, None, -(-len(solution.students) // MAP_STUDENTS))
    students, classes = unfolded.student_points[shown], solution.students[shown].argmax(axis=1)
    marks: list[Mark] = []
    for number in np.unique(classes):
        x, y = students[classes == number].T
        marks.append(Points(x, y, colour(number), f"Class {number + 1}", radius=2.5, opacity=0.45))
    fields = solution.items.argmax(axis=1)
    for number in np.unique(fields):
        x, y = unfolded.item_points[fields == number].T
        own = colour(solution.students.shape[1] + number)
        marks.append(Points(x, y, own, clustering.field_names[number], radius=5, hollow=True))
    marks += _item_labels(unfolded.item_points, clustering.item_ids)
    note = "Dots are students and rings are items. The nearer an item, the higher the expected answer."
    return _map("Students and items", marks, np.vstack([students, unfolded.item_points]), 760, note)


def mode_maps(unfolded: Unfolded, item_ids: Sequence[str]) -> list[Chart]:
    """Draws the items and the class centres in each mode that a chain stayed in."""
    everything = np.concatenate([unfolded.mode_points, unfolded.mode_centres], axis=1).reshape(-1, 2)
    charts = []
    for number, (points, centres) in enumerate(zip(unfolded.mode_points, unfolded.mode_centres, strict=True)):
        marks: list[Mark] = [
            Points(points[:, 0], points[:, 1], MUTED, "Items", hollow=True),
            Points(centres[:, 0], centres[:, 1], colour(1), "Class centres", radius=6),
        ]
        charts.append(_map(f"Mode {number + 1}", marks + _item_labels(points, item_ids), everything, 520))
    return charts


def _item_labels(points: np.ndarray, item_ids: Sequence[str]) -> list[Mark]:
    """An id that would lie over an earlier one is left out."""
    scaled = points / np.ptp(points, axis=0).max()
    kept: list[int] = []
    for item in range(len(points)):
        gaps = np.abs(scaled[kept] - scaled[item])
        if not np.any((gaps[:, 0] < 0.015 * (1 + len(item_ids[item]))) & (gaps[:, 1] < 0.025)):
            kept.append(item)
    kept = kept[:MAP_LABELS]
    return [
        Labels(
            points[kept, 0],
            points[kept, 1],
            INK,
            texts=[item_ids[item] for item in kept],
            offset=(7, 0),
            size=11,
        )
    ]


def _map(title: str, marks: list[Mark], points: np.ndarray, size: int, note: str = "") -> Chart:
    """The map is square, with one scale on both axes, because its meaning lies in distances."""
    middles, half = (points.min(axis=0) + points.max(axis=0)) / 2, 0.58 * np.ptp(points, axis=0).max()
    x, y = (
        Axis(name, limits=(middle - half, middle + half)) for name, middle in zip("xy", middles, strict=True)
    )
    return Chart(title, x, y, marks, (size, size), note)
