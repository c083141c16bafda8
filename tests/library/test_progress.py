import logging
from types import SimpleNamespace

from irt.progress import with_progress


def test_a_loop_speaks_only_after_a_quiet_while(monkeypatch):
    clock, said = SimpleNamespace(now=0), []
    monkeypatch.setattr("irt.progress.time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(
        logging.getLogger("vertiscale"), "info", lambda text, *parts: said.append(text % parts)
    )
    for clock.now in with_progress([1, 2, 6, 7, 12], "Pages", 5):
        pass
    assert (clock.now, said) == (12, ["Pages: 3 of 5", "Pages: 5 of 5"])
