import os

import pytest
from shortcuts import leave_figures_undrawn


@pytest.fixture(autouse=True)
def no_wait_for_the_disk(monkeypatch):
    """Only a power cut could tell, and these tests write thousands of files."""
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)


@pytest.fixture
def undrawn(monkeypatch):
    leave_figures_undrawn(monkeypatch)
