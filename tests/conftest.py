import os
from pathlib import Path

import pytest
from click.testing import CliRunner
from workbench_fixtures import browser, page, server  # noqa: F401

from phonlang.cli import phon as phon_command

ROOT = Path(__file__).parent.parent
# These start first, so that a slow file does not delay the end of a parallel run.
SLOWEST_FILES = ("test_docs.py", "test_bundled_experiments.py", "test_recorded.py")


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.path.name not in SLOWEST_FILES)


@pytest.fixture(scope="session")
def data_directory():
    directory = Path(os.environ.get("PHON_DATA", ROOT.parent / "shared" / "data"))
    if not directory.is_dir():
        pytest.skip("the reference data is absent; set PHON_DATA to its directory")
    return directory.resolve()


@pytest.fixture(scope="session")
def examples_directory(data_directory):
    if not (data_directory.parent / "examples").is_dir():
        pytest.skip("there is no examples directory beside the reference data")
    return data_directory.parent / "examples"


@pytest.fixture(scope="session")
def toy_path():
    """The path of a spec with 108 words."""
    return ROOT / "tests" / "toy.phon"


@pytest.fixture
def working_directory(tmp_path, monkeypatch):
    """An empty directory, which is the current one during the test."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def phon(working_directory):
    """Return a function that runs `phon` in an empty directory and returns click's `Result`."""
    return lambda *arguments: CliRunner().invoke(
        phon_command, list(map(str, arguments)), catch_exceptions=False
    )


@pytest.fixture(scope="session", autouse=True)
def isolate_cache(tmp_path_factory):
    """Keep the tests and their subprocesses out of the user's cache. Workers share a directory."""
    directory = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        directory = directory.parent
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("PHON_CACHE", str(directory / "cache"))
        yield
