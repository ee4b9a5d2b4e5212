"""The analysis results that the catalog caches. Loading them imports no other module of this package."""

from typing import Literal, NamedTuple

from msgspec import Struct

WasteKind = Literal["long_context", "cache_rewrite", "compaction", "repeated_failure", "repeated_read"]


class WasteRule(NamedTuple):
    """How pages and commands name and explain one kind of waste."""

    title: str
    #: What one case is.
    noun: str
    description: str


WASTE_RULES: dict[WasteKind, WasteRule] = {
    "long_context": WasteRule(
        "Context over 200k",
        "request",
        "Requests with over 200,000 input tokens, cached or not. Their whole cost and time count.",
    ),
    "cache_rewrite": WasteRule(
        "Cache rewrites",
        "request",
        "Requests that wrote to the cache 10,000 or more tokens that the agent's previous request already had. "
        "The cost is that of writing them instead of reading them, and the time is that of the whole request.",
    ),
    "compaction": WasteRule(
        "Compactions",
        "compaction",
        "The time from the agent's last step to the summary, and the cost of the first request after it. "
        "The request that writes the summary is rarely logged, so the cost is a lower bound.",
    ),
    "repeated_failure": WasteRule(
        "Repeated failing commands",
        "call",
        "Commands that failed again for the same agent, with no file written since the previous attempt. "
        "Each counts with its duration and its share of the response that made it.",
    ),
    "repeated_read": WasteRule(
        "Unchanged files read again",
        "call",
        "Reads that returned the same lines of the same file to the same agent, with no compaction in between. "
        "Each counts with its duration and its share of the response that made it.",
    ),
}


class WasteAmount(Struct, frozen=True, array_like=True, gc=False):
    """The sum of `count` cases of one kind of waste."""

    count: int = 1
    tokens: int = 0
    cost_usd: float = 0.0
    duration_ms: int = 0
    #: The number of cases whose cost is partly or entirely unknown.
    unpriced_count: int = 0
    #: The ID of the span at which the most expensive case is shown, and the cost of that case if there are several.
    span: int | None = None
    max_cost_usd: float | None = None

    @property
    def known_cost_usd(self) -> float | None:
        """`cost_usd`, or None if no case has a cost."""
        return round(self.cost_usd, 8) if self.cost_usd or not self.unpriced_count else None

    @property
    def worst_cost_usd(self) -> float:
        """The cost of the most expensive case."""
        return self.cost_usd if self.max_cost_usd is None else self.max_cost_usd

    def combine(self, other: WasteAmount, sign: int = 1) -> WasteAmount:
        """Return the sum with `other`, or the difference if `sign` is -1."""
        is_other_worse = sign > 0 and (not self.count or other.worst_cost_usd > self.worst_cost_usd)
        worst = other if is_other_worse else self
        return WasteAmount(
            count=self.count + sign * other.count,
            tokens=self.tokens + sign * other.tokens,
            cost_usd=self.cost_usd + sign * other.cost_usd,
            duration_ms=self.duration_ms + sign * other.duration_ms,
            unpriced_count=self.unpriced_count + sign * other.unpriced_count,
            span=worst.span,
            max_cost_usd=worst.worst_cost_usd,
        )


NO_WASTE = WasteAmount(count=0)


class FailureSummary(Struct, array_like=True, gc=False):
    """A failed call or bundle step."""

    #: The URL fragment that opens it on the document's page.
    anchor: str
    tool: str
    cause: str
    name: str
    t_ms: int | None
    #: As in `UsageDelta`.
    day: int
    #: Equal for the copies of one call in the sessions of a thread.
    key: int | None = None
    #: As in `CallCost`.
    cost_usd: float | None = None
    duration_ms: int = 0


class RunPullRequest(Struct, frozen=True, array_like=True, gc=False):
    """A pull request that belongs to a run."""

    url: str
    number: int | None = None
    title: str | None = None
    t_ms: int | None = None
    #: The ID of the call that created it.
    span: int | None = None
    #: Its branch, if a command or the host named it.
    branch: str | None = None
    #: The SHAs that the host gave as its head or as the commit that merged it.
    shas: tuple[str, ...] = ()


class UsageDelta(Struct, frozen=True, array_like=True, gc=False):
    """What one call or response adds to an archive's totals. The amounts have the order of the catalog's counts."""

    #: The `date.toordinal()` of the day in the site's time zone; 0 if it is unknown.
    day: int
    model: str
    calls: int = 0
    failures: int = 0
    added: int = 0
    removed: int = 0
    tokens: int = 0
    #: None for a response without a price.
    cost_usd: float | None = 0
    #: The part of `tokens` that was read from a cache.
    cached: int = 0
    #: Set only in a delta of its own, because waste is a part of the cost of other deltas.
    waste: tuple[WasteKind, WasteAmount] | None = None


class DailyUsage(Struct, array_like=True, gc=False):
    """A session's usage of one model on one day."""

    day: int
    model: str
    calls: int = 0
    tokens: int = 0
    #: The cost of the responses that have a price.
    cost_usd: float = 0.0
    #: The number of responses without a price.
    unpriced_count: int = 0
    failures: int = 0
    added: int = 0
    removed: int = 0
    cached: int = 0
    #: Never modified in place, so that a shallow copy is independent.
    waste: dict[WasteKind, WasteAmount] = {}

    def add(self, delta: UsageDelta, sign: int = 1) -> None:
        """Add `delta`, or subtract it if `sign` is -1."""
        self.calls += sign * delta.calls
        self.tokens += sign * delta.tokens
        self.failures += sign * delta.failures
        self.added += sign * delta.added
        self.removed += sign * delta.removed
        self.cached += sign * delta.cached
        if delta.waste:
            kind, amount = delta.waste
            self.waste = self.waste | {kind: self.waste.get(kind, NO_WASTE).combine(amount, sign)}
        if delta.cost_usd is None:
            self.unpriced_count += sign
        else:
            self.cost_usd += sign * delta.cost_usd
