"""The ad-hoc re-run of one wave, for Prefect's UI and API."""

from prefect import flow
from prefect.states import State

from flows.run import run_programme


@flow(name="vertiscale-rerun", flow_run_name="rerun {wave}", persist_result=False)
def rerun_wave(
    folder: str,
    wave: str | int,  # Prefect's command line turns `--param wave=2026` into a number.
    subject: str | None = None,
    files: list[str] | None = None,
    correction: bool = False,
) -> State:
    """Recalibrates a wave and those after it. Scores that move are listed in the new release.

    Args:
        folder: The programme's folder.
        wave: The first wave to redo.
        subject: Needed where several subjects have this wave.
        files: Response files of this wave to take first, as absolute paths. Without any, the inbox is read.
        correction: The files replace the earlier answers of their students.
    """
    return run_programme.fn(
        folder,
        files=files,
        wave=str(wave) if files else None,
        correction=correction,
        recalibrate=str(wave),
        subject=subject,
    )
