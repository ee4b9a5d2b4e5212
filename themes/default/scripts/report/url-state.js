// The state of the page in its URL fragment: `#<tab>:<row key>?q=<words>&kind=…`.

import { getCurrentUrl, updateHistory } from "../history.js";
import { queryAll } from "./dom.js";

export const tabLinks = queryAll(".tabs a");
export const tabNames = tabLinks.map((link) => link.getAttribute("href")?.slice(1) ?? "");

/** Parse the fragment. A tab that the page does not have falls back to the trace or the summary. */
export function getUrlState() {
  const [, tab, key, query] = /^#?([^:?]*):?([^?]*)(.*)/.exec(getCurrentUrl().hash) ?? [];
  const params = new URLSearchParams(query);
  if (tab === "find" || tabNames.includes(tab)) return { tab, key, params };
  return { tab: tab === "conversation" ? "trace" : "summary", key: "", params };
}

/**
 * Change parts of the fragment, without routing.
 * @param {Partial<ReturnType<typeof getUrlState>>} changes
 * @param {boolean} replace whether to replace the current history entry instead of adding one
 */
export function setUrlState(changes, replace = false) {
  const { tab, key, params } = { ...getUrlState(), ...changes };
  const query = `${params}`;
  const url = new URL(`#${tab}${key && `:${key}`}${query && `?${query}`}`, getCurrentUrl());
  if (url.hash === getCurrentUrl().hash) return;
  if (!replace) dispatchEvent(new Event("beforepushstate"));
  updateHistory(url, null, replace);
}
