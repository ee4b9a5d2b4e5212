import pytest

from support.imports import LOG_DIRECTORY


@pytest.fixture
def import_log(runshelf):
    """Save a log, import its directory with the given options, and return standard error."""

    def run_import(log, *options, status=0):
        log.save(LOG_DIRECTORY)
        return runshelf("import", LOG_DIRECTORY, "--jobs", 1, *options, status=status).err

    return run_import
