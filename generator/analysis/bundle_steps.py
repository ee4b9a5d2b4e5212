"""A bundle's steps as a tree, free of cycles, dangling references and duplicate anchors."""

import hashlib
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from ..schema.bundle import Bundle, Node
from ..schema.identifiers import build_forest

_URL_SAFE_ID = re.compile(r"[A-Za-z0-9_.-]{1,100}")


@dataclass(eq=False, slots=True)
class BundleStep:
    """A node of a bundle, with its position in the step tree."""

    node: Node
    #: The index of `node` in `Bundle.nodes`.
    index: int
    #: The `id` attribute of the step's element on the share page.
    anchor: str
    parent: BundleStep | None = field(default=None, repr=False)
    depth: int = 0
    #: The steps other than `parent` that have an edge to this one.
    joins: list[BundleStep] = field(default_factory=list, repr=False)

    @property
    def name(self) -> str:
        """The display name: ATFGraph's `<label>.<capability>` target, or the label in a bundle made from a report."""
        label, target = self.node.label or "", self.node.target or ""
        if target.startswith(f"{label}."):
            return target
        return label or target or self.node.id


def build_step_anchors(nodes: list[Node]) -> list[str]:
    """Return `step-<id>` for each of `nodes`. An ID that is not URL-safe is hashed, and a duplicate is numbered."""
    name_counts: Counter[str] = Counter()
    anchors = []
    for node in nodes:
        name = node.id if _URL_SAFE_ID.fullmatch(node.id) else f"~{hashlib.sha256(node.id.encode()).hexdigest()[:16]}"
        name_counts[name] += 1
        anchors.append(f"step-{name}" if name_counts[name] == 1 else f"step-{name}~{name_counts[name]}")
    return anchors


def build_step_tree(bundle: Bundle) -> list[BundleStep]:
    """Return every step of `bundle` once, depth first, with siblings in the bundle's order."""
    anchors = build_step_anchors(bundle.nodes)
    steps = [BundleStep(node, index, anchors[index]) for index, node in enumerate(bundle.nodes)]
    # Reversed, so that a duplicate ID refers to its first step.
    steps_by_id = {step.node.id: step for step in reversed(steps)}
    # The inner dictionaries are ordered sets.
    predecessors: dict[BundleStep, dict[BundleStep, None]] = defaultdict(dict)
    for edge in bundle.edges:
        if edge.source in steps_by_id and edge.to in steps_by_id:
            predecessors[steps_by_id[edge.to]][steps_by_id[edge.source]] = None

    def find_parent(step: BundleStep) -> BundleStep | None:
        if step is steps_by_id.get(bundle.root_id):
            return None
        if step.node.parent_id in steps_by_id:
            return steps_by_id[step.node.parent_id]
        return next(iter(predecessors.get(step, ())), None)

    forest = build_forest({step: find_parent(step) for step in steps})
    children: dict[BundleStep | None, list[BundleStep]] = defaultdict(list)
    for step in steps:
        step.parent, step.depth = forest[step]
        step.joins = [predecessor for predecessor in predecessors.get(step, ()) if predecessor is not step.parent]
        children[step.parent].append(step)

    ordered_steps = []
    stack = children[None][::-1]
    while stack:
        step = stack.pop()
        ordered_steps.append(step)
        stack.extend(reversed(children.get(step, ())))
    return ordered_steps
