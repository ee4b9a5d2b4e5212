"""The recall of screening on made-up secrets: named ones in a grid of syntaxes, and bare ones by their alphabet."""

import json
import random
import string
import sys
from collections import defaultdict
from collections.abc import Sequence

from .harness import RUNSHELF, create_run_directory, print_table, run_commands
from .secret_grid import NAMES, SHAPES, SYNTAXES, generate_cells

_SEED = 2027
_MIN_GRID_RECALL = 0.99
_BARE_SAMPLE_COUNT = 200
_ALNUM = string.ascii_letters + string.digits
#: By its description, the length and the alphabet of a bare secret.
_BARE_FORMS = {
    "20 letters and digits": (20, _ALNUM),
    "32 letters and digits": (32, _ALNUM),
    "40 of base64": (40, _ALNUM + "+/"),
    "86 of base64": (86, _ALNUM + "+/"),
    "43 of URL-safe base64": (43, _ALNUM + "-_"),
    "32 small letters and digits": (32, string.ascii_lowercase + string.digits),
    "26 capitals and digits": (26, string.ascii_uppercase + string.digits),
    "16 letters and digits": (16, _ALNUM),
    "32 hex digits": (32, "0123456789abcdef"),
}
_BARE_TEMPLATES = (
    "./deploy {}",
    "ann,{},eu-west-1",
    'new Client("{}")',
    "Use {} for now.",
    "https://example.org/in/{}",
)


def measure_recall() -> None:
    """Print the share of made-up secrets that `runshelf report` masks. Exit with an error if the grid's is too low."""
    _measure_bare_recall()
    grid_recall = _measure_grid_recall()
    if grid_recall < _MIN_GRID_RECALL:
        sys.exit(f"recall on the grid is {grid_recall:.2%}, below the minimum of {_MIN_GRID_RECALL:.0%}")


def _measure_bare_recall() -> None:
    rng, rows = random.Random(_SEED), []
    for form, (length, alphabet) in _BARE_FORMS.items():
        values = ["".join(rng.choices(alphabet, k=length)) for _ in range(_BARE_SAMPLE_COUNT)]
        masked_texts = _screen_texts([rng.choice(_BARE_TEMPLATES).format(value) for value in values])
        masked_count = sum(map(_is_masked, values, masked_texts, strict=True))
        rows.append((form, f"{masked_count / _BARE_SAMPLE_COUNT:.1%}"))
    print_table(f"Bare secrets, {_BARE_SAMPLE_COUNT} of each form", ("Form", "Masked"), rows)


def _measure_grid_recall() -> float:
    """Print the recall by syntax and by value shape, and return the overall recall."""
    cells = list(generate_cells(_SEED))
    masked_texts = _screen_texts([cell.text for cell in cells])
    outcomes: dict[str, list[bool]] = defaultdict(list)
    for cell, masked_text in zip(cells, masked_texts, strict=True):
        is_masked = _is_masked(cell.value, masked_text)
        for group in (cell.syntax, cell.shape, "All"):
            outcomes[group].append(is_masked)
    recalls = {group: sum(results) / len(results) for group, results in outcomes.items()}
    title = f"Named secrets: {len(NAMES)} names, {len(SYNTAXES)} syntaxes and {len(SHAPES)} value shapes"
    rows = [(group, f"{recalls[group]:.1%}") for group in (*SYNTAXES, *SHAPES, "All")]
    print_table(title, ("Syntax or shape", "Masked"), rows)
    return recalls["All"]


def _screen_texts(texts: Sequence[str]) -> list[str]:
    """Return `texts` as `runshelf report` stores them when each is one reply in a log."""
    directory = create_run_directory("secrets")
    entries = [{"type": "user", "message": {"role": "user", "content": "Go"}}]
    for index, text in enumerate(texts):
        message = {"role": "assistant", "id": f"m{index}", "content": [{"type": "text", "text": text}]}
        entries.append({"type": "assistant", "message": message})
    lines = [json.dumps({"sessionId": "s", "uuid": str(index), **entry}) for index, entry in enumerate(entries)]
    (directory / "s.jsonl").write_text("\n".join(lines) + "\n")
    run_commands(directory, [RUNSHELF, "report", "s.jsonl", "-o", "s.json"])
    messages = json.loads((directory / "s.json").read_bytes())["runshelf"]["messages"]
    replies = [message["text"] for message in messages if message["kind"] == "reply"]
    if len(replies) != len(texts):
        sys.exit(f"the report has {len(replies)} replies, but the log has {len(texts)}")
    return replies


def _is_masked(value: str, masked_text: str) -> bool:
    """A `value` is missed if half of it remains in one piece."""
    half_length = len(value) // 2
    return not any(value[start : start + half_length] in masked_text for start in range(len(value) - half_length + 1))
