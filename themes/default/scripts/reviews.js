// Redirects to the review that the fragment names. Report pages link here, because they are rendered before the
// commits of all sessions are joined into pull requests.

import { getCurrentUrl } from "./history.js";
import { matchesReference } from "./references.js";

const reference = decodeURIComponent(getCurrentUrl().hash.slice(1));
const items = /** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll("#reviews li"));
const link = [...items].find((item) => matchesReference(item, reference))?.querySelector("a");
if (link) location.replace(link.href);
else if (reference) document.querySelector("#no-review")?.removeAttribute("hidden");
