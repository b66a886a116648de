import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=30, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real proteins, format samples and golden outputs."""
    folder = os.environ.get("PROTFAD_TEST_DATA")
    if folder and Path(folder).is_dir():
        return Path(folder).resolve()
    reason = "PROTFAD_TEST_DATA does not name the folder of real test data"
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)
