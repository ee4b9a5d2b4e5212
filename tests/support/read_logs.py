"""Read a log into a `Run`, without the command line."""

from runshelf.analysis.run import Run
from runshelf.assembler.session import read_session
from runshelf.importer.sources import collect_sources
from runshelf.schema.document import validate_document


def read_run(path):
    """Return the run of the one session in the log or directory at `path`."""
    (logs,) = collect_sources([path], []).sessions
    return Run(validate_document(read_session(logs).report.tree).model)


def list_statuses(run):
    """Return the status of each call of `run`."""
    return [run.get_status(call) for call in run.calls]
