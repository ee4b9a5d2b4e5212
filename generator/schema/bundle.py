"""An ATFGraph share bundle, version 1."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct, field

BUNDLE_VERSION = 1
BUNDLE_KIND = "atfgraph.path-share"

# The format has no field that qualifies a total, so `runshelf share` uses notes with fixed texts.
_ESTIMATE_NOTE = "Cost is an estimate at list prices."
_LOWER_BOUNDS_NOTE_PREFIX = "The log lacks some of the work, so these totals are lower bounds: "
_METRIC_NAMES = ("calls", "failures", "files", "lines", "commits", "tokens", "cost")


def is_bundle(tree: object) -> bool:
    """Return whether the parsed JSON value `tree` has the keys that identify a bundle. It may still be invalid."""
    return isinstance(tree, dict) and "bundle_version" in tree and "root_id" in tree


class Preview(Struct):
    """The first bytes of a step's input, output or error."""

    state: str = "absent"
    text: str | None = None
    truncated: bool = False
    source_bytes: int | None = None


class Node(Struct):
    """One step. A null cost, model or count is unknown, never zero."""

    id: str
    status: str
    step_id: str | None = None
    parent_id: str | None = None
    target: str | None = None
    label: str | None = None
    capability: str | None = None
    version: str | None = None
    kind: str | None = None
    attempt: int | None = None
    max_attempts: int | None = None
    created_at_ms: int | None = None
    started_at_ms: int | None = None
    finished_at_ms: int | None = None
    duration_ms: int | None = None
    input_preview: Preview = field(default_factory=Preview)
    output_preview: Preview = field(default_factory=Preview)
    error_preview: Preview = field(default_factory=Preview)
    error_code: str | None = None
    model: str | None = None
    cost_usd: float | None = None
    total_tokens: int | None = None


class Edge(Struct):
    """A dependency between two steps, by node ID."""

    source: str = field(name="from")
    to: str


class BundleLimits(Struct):
    """The size limits that were applied to the bundle."""

    preview_limit_bytes: int = 2048
    max_nodes: int = 1000
    nodes_omitted: int = 0


class BundleTotals(Struct):
    """Aggregates over the steps of the run."""

    steps: int
    status: str
    status_counts: dict[str, int] = {}
    wall_clock_ms: int | None = None
    cost_usd: float | None = None
    cost_complete: bool = False
    total_tokens: int | None = None


class Bundle(Struct):
    """The recorded steps of one run."""

    bundle_version: Literal[1]
    root_id: str
    totals: BundleTotals
    nodes: list[Node]
    kind: str = BUNDLE_KIND
    product: str = ""
    path_id: str = ""
    title: str = ""
    generated_at: str = ""
    generated_by: str = ""
    redacted: bool = False
    limits: BundleLimits = field(default_factory=BundleLimits)
    edges: list[Edge] = []
    notes: list[str] = []

    @property
    def cost_is_estimate(self) -> bool:
        """Whether the costs were computed from list prices."""
        return _ESTIMATE_NOTE in self.notes

    @property
    def lower_bounds(self) -> tuple[str, ...]:
        """The names of the totals that are lower bounds, as in `RunSummary.lower_bounds`."""
        note = next((note for note in self.notes if note.startswith(_LOWER_BOUNDS_NOTE_PREFIX)), "")
        names = note.removeprefix(_LOWER_BOUNDS_NOTE_PREFIX).removesuffix(".").split(", ")
        if self.totals.cost_usd is not None and not self.totals.cost_complete:
            names.append("cost")
        return tuple(name for name in _METRIC_NAMES if name in names)


def build_accuracy_notes(cost_is_estimate: bool, lower_bounds: Sequence[str]) -> list[str]:
    """Return the notes that `Bundle.cost_is_estimate` and `Bundle.lower_bounds` read."""
    notes = [_ESTIMATE_NOTE] if cost_is_estimate else []
    if lower_bounds:
        notes.append(f"{_LOWER_BOUNDS_NOTE_PREFIX}{', '.join(lower_bounds)}.")
    return notes
