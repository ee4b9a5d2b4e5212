"""Masking the texts that are not part of a document, and summarizing findings for the cache."""

from ..config.settings import ScreeningSettings
from ..screening import Finding, get_screener
from .records import MaskSummary

#: Every build repeats the summary of every file, so it lists at most this many findings.
_MAX_LISTED_FINDINGS = 20


def summarize_findings(findings: list[Finding]) -> MaskSummary | None:
    """Return the counts and the first few of `findings`, or None if there are none."""
    if not findings:
        return None
    listed = sorted(findings, key=lambda finding: not finding.is_credential)[:_MAX_LISTED_FINDINGS]
    credential_count = sum(finding.is_credential for finding in findings)
    return MaskSummary(len(findings), credential_count, tuple((finding.path, finding.kind) for finding in listed))


def mask_texts(texts: dict[str, str], screening: ScreeningSettings | None) -> tuple[list[str], MaskSummary | None]:
    """Return the masked values of `texts`, and a summary whose paths are the keys of `texts`.

    The values are screened together, so a secret found in one is masked in all. With no `screening`, none is masked.
    """
    values = list(texts.values())
    if screening is None:
        return values, None
    names_by_path = {f"$[{index}]": name for index, name in enumerate(texts)}
    findings = get_screener(screening).mask_tree(values)
    renamed = [Finding(names_by_path.get(finding.path, finding.path), finding.kind) for finding in findings]
    return values, summarize_findings(renamed)
