// References to a change: `#12`, a SHA, or the URL of a pull request or a commit.

const SHORT_SHA_LENGTH = 7;

/**
 * Return the key that `reference` has in `data-keys`, or null if it is not a reference. The key of a SHA is its short
 * form, and the key of a pull request's URL is `repository#12`.
 * @param {string} reference
 */
function getReferenceKey(reference) {
  const text = reference.trim().toLowerCase();
  const url = text.match(/^https?:\/\/\S*?([^/]+)(?:\/-)?\/(?:pulls?|merge_requests|pull-requests)\/(\d+)(?:[/?#]\S*)?$/);
  if (url) return `${url[1]}#${url[2]}`;
  if (/^[#!]\d+$/.test(text)) return `#${text.slice(1)}`;
  const sha = text.match(/^(?:https?:\/\/\S+\/commits?\/)?([0-9a-f]{7,64})(?:[/?#]\S*)?$/);
  return sha && sha[1].slice(0, SHORT_SHA_LENGTH);
}

/**
 * Return whether `reference` names a change in the `data-keys` of `element`.
 * @param {HTMLElement} element
 * @param {string} reference
 */
export function matchesReference(element, reference) {
  const key = element.dataset.keys && getReferenceKey(reference);
  if (!key) return false;
  const keys = element.dataset.keys?.split(" ") ?? [];
  return keys.some((other) => (key.startsWith("#") ? other.endsWith(key) : other === key));
}
