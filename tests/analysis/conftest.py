import pytest

from atari_cl.analysis import style


@pytest.fixture
def unrendered(monkeypatch):
    """Figures are built but stay empty files, since rendering is what takes long."""
    monkeypatch.setattr(style, "render", lambda *_: b"")
