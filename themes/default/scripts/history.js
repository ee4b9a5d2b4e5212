// Rate-limited updates of the browser's history.
//
// WebKit throws after 100 updates in 10 seconds, and Chromium ignores updates after 200. After a burst, updates are
// therefore deferred, and only the latest one is written.

const MAX_BURST_UPDATES = 20;
const UPDATE_INTERVAL_MS = 150;

/** @type {{href: string, state: unknown, replace: boolean} | undefined} */
let pendingUpdate;
/** The time at which all earlier updates would have been written at a rate of one per `UPDATE_INTERVAL_MS`. */
let rateLimitEnd = 0;
let retryTimer = 0;

/** Return the page's URL, including any deferred update. */
export const getCurrentUrl = () => new URL(pendingUpdate?.href ?? location.href);

/**
 * @param {URL} url
 * @param {unknown} state becomes `history.state` after a reload or Back
 * @param {boolean} replace whether to replace the current history entry instead of adding one
 */
export function updateHistory({ href }, state, replace) {
  pendingUpdate = { href, state, replace: replace && (pendingUpdate?.replace ?? true) };
  flushHistory();
}

function flushHistory() {
  clearTimeout(retryTimer);
  if (!pendingUpdate) return;
  const now = performance.now();
  retryTimer = setTimeout(flushHistory, UPDATE_INTERVAL_MS);
  if (rateLimitEnd - now > MAX_BURST_UPDATES * UPDATE_INTERVAL_MS) return;
  rateLimitEnd = Math.max(rateLimitEnd, now) + UPDATE_INTERVAL_MS;
  const { href, state, replace } = pendingUpdate;
  try {
    history[replace ? "replaceState" : "pushState"](state, "", href);
    pendingUpdate = undefined;
  } catch {
    // Older versions of Safari have a lower limit. The update stays pending, and `retryTimer` tries it again.
  }
}

addEventListener("popstate", () => (pendingUpdate = undefined));
