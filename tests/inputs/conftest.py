import gzip

import pytest


@pytest.fixture(scope="session")
def samples(real_data):
    return real_data / "samples"


@pytest.fixture
def write(tmp_path):
    """Saves text or bytes under a name that says nothing about the format."""

    def save(content, name="input"):
        data = content.encode() if isinstance(content, str) else content
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
        return path

    return save
