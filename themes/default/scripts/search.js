// The search page: its controls, its URL and its keyboard shortcuts.
//
// The script runs while the index is still downloading, and repeats the query as more segments arrive.

import { getCurrentUrl, updateHistory } from "./history.js";
import { matchesReference } from "./references.js";
import { findHits } from "./search/hits.js";
import { readNewSegments } from "./search/index.js";
import { parseQuery } from "./search/query.js";
import { rankListings } from "./search/ranking.js";
import { formatNumber, getElement, renderCollapsed, renderResult } from "./search/results.js";

/** @import { Hit } from "./search/hits.js" */
/** @import { SearchIndex, WordLookup } from "./search/index.js" */
/** @import { Query } from "./search/query.js" */
/** @import { Result } from "./search/ranking.js" */
/** @typedef {{result: Result, hits: Hit[]}} ResultWithHits */
/** @typedef {{resultCount: number, scrollOffset?: number, focusedLink?: number, openDetails?: number[]}} ViewState */

const PAGE_SIZE = 10;
/** For a query of three or more words, this many threads are read to find one that has the exact line. */
const EXACT_MATCH_BATCH_SIZE = 40;
/** A longer query, such as a pasted stack trace, is truncated. */
const MAX_QUERY_LENGTH = 1000;
const SCROLL_DEBOUNCE_MS = 150;
const MIN_POLL_DELAY_MS = 25;
const MAX_POLL_DELAY_MS = 1000;
/** A search delays the parsing of the index, so the next one waits for this multiple of its duration. */
const POLL_DELAY_FACTOR = 4;

/** The ID of each control is also the name of its parameter in the URL. */
const controls = ["q", "project", "from", "to", "sort"].map(
  (id) => /** @type {HTMLInputElement} */ (getElement(document, `#${id}`)),
);
const [queryInput, projectFilter, fromFilter, toFilter, sortSelect] = controls;
const form = getElement(document, ".query");
const resultList = getElement(document, "#results");
const statusLine = getElement(document, "#status");
const moreButton = getElement(document, "#more");
const clearFiltersButton = getElement(document, "#unfilter");
const helpSection = getElement(document, "#help");
const periodLinks = /** @type {NodeListOf<HTMLAnchorElement>} */ (document.querySelectorAll(".periods a"));

/** @type {[name: string, weight: number][]} */
const fields = JSON.parse(form.dataset.fields ?? "");
const fieldNames = fields.map(([name]) => name);

/** @type {SearchIndex} */
let index = { listings: [], segments: [], fieldWeights: fields.map(([, weight]) => weight) };
let isIndexComplete = false;
/** Identifies the latest search, so that a slow search does not overwrite the results of a later one. */
let latestSearchId = 0;
let pendingSearch = Promise.resolve();
let scrollTimer = 0;

/**
 * Return a result for each review that `reference` names, in the selected project.
 * @param {string} reference
 */
function findReviews(reference) {
  const template = /** @type {HTMLTemplateElement} */ (getElement(document, "#review-results"));
  return [...template.content.querySelectorAll("li")]
    .filter((item) => matchesReference(item, reference))
    .filter((item) => ["", item.querySelector(".project")?.textContent].includes(projectFilter.value))
    .map((item) => item.cloneNode(true));
}

/** @param {number} resultCount the number of results to render */
async function runSearch(resultCount = PAGE_SIZE) {
  const searchId = ++latestSearchId;
  resultList.ariaBusy = "true";
  for (const link of periodLinks) link.hash = getCurrentUrl().hash;
  const query = parseQuery(queryInput.value.slice(0, MAX_QUERY_LENGTH));
  const { results, lookups } = await rankListings(index, query);
  if (searchId !== latestSearchId) return;
  const filteredResults = sortResults(results.filter(matchesFilters));
  const threads = [
    ...Map.groupBy(filteredResults, ({ listing, listingIndex }) => listing.thread || listingIndex).values(),
  ];
  const { verifiedThreads, unreadCount } = await verifyThreads(threads, resultCount, query, lookups);
  if (searchId !== latestSearchId) return;

  const items = verifiedThreads.slice(0, resultCount).map((thread) => renderThread(thread, query));
  const totalCount = verifiedThreads.length + unreadCount;
  const filteredOutCount = results.length - filteredResults.length;
  resultList.replaceChildren(...findReviews(queryInput.value), ...items);
  resultList.hidden = !resultList.children.length;
  moreButton.hidden = items.length === totalCount;
  clearFiltersButton.hidden = !filteredOutCount;
  helpSection.hidden = query.words.length > 0 || query.failedOnly;
  statusLine.textContent = isIndexComplete
    ? queryInput.value.trim() && describeResults(query, lookups, totalCount, unreadCount, filteredOutCount)
    : describeProgress(query, totalCount);
  resultList.ariaBusy = `${!isIndexComplete}`;
}

/**
 * @param {ResultWithHits[]} thread
 * @param {Query} query
 */
function renderThread([first, ...others], query) {
  const render = (/** @type {ResultWithHits} */ { result, hits }) =>
    renderResult(result.listing, hits, query, fieldNames);
  const item = render(first);
  if (others.length) item.append(renderCollapsed(others.length, "session", () => others.map(render)));
  return item;
}

/**
 * Reads the entries of the first threads until `resultCount` of them certainly match. A missing phrase removes a
 * result, and a line that has the whole query moves its result up.
 * @param {Result[][]} threads
 * @param {number} resultCount
 * @param {Query} query
 * @param {WordLookup[]} lookups
 */
async function verifyThreads(threads, resultCount, query, lookups) {
  /** @type {ResultWithHits[][]} */
  const verified = [];
  /** @type {ResultWithHits[][]} */
  const unverified = [];
  const readResult = async (/** @type {Result} */ result) => ({ result, hits: await findHits(result, query, lookups) });
  const batchSize = query.words.length > 2 ? EXACT_MATCH_BATCH_SIZE : PAGE_SIZE;
  let readCount = 0;
  for (; readCount < threads.length && verified.length < resultCount; readCount += batchSize) {
    const batch = await Promise.all(
      threads.slice(readCount, readCount + batchSize).map((thread) => Promise.all(thread.map(readResult))),
    );
    const matching = batch.map((thread) => thread.filter(({ hits }) => hits.length)).filter((thread) => thread.length);
    if (!sortSelect.value)
      matching.sort(([left], [right]) => right.hits[0].exactness - left.hits[0].exactness);
    for (const thread of matching)
      (thread.every(({ hits }) => hits[0].isUnverified) ? unverified : verified).push(thread);
  }
  // Unverified results are listed last, so they are held back while any thread is unread.
  if (readCount < threads.length)
    return { verifiedThreads: verified, unreadCount: threads.length - readCount + unverified.length };
  return { verifiedThreads: [...verified, ...unverified], unreadCount: 0 };
}

/** @param {Result} result */
function matchesFilters({ listing }) {
  const day = listing.time.slice(0, 10);
  return (
    (!projectFilter.value || listing.project === projectFilter.value) &&
    day >= fromFilter.value &&
    (!toFilter.value || (day !== "" && day <= toFilter.value))
  );
}

/** @param {Result[]} results newest first */
function sortResults(results) {
  if (sortSelect.value === "newest") return results;
  if (sortSelect.value === "oldest") {
    return results.reverse().sort((left, right) => Number(!left.listing.time) - Number(!right.listing.time));
  }
  return results.sort((left, right) => right.score - left.score);
}

/** @param {number} count */
const formatResultCount = (count) =>
  count ? `${formatNumber(count)} ${count === 1 ? "result" : "results"}` : "No results";

/**
 * @param {Query} query
 * @param {WordLookup[]} lookups
 * @param {number} totalCount
 * @param {number} unreadCount how many of those results were not checked for the query's phrases
 * @param {number} filteredOutCount how many more results the filters hide
 */
function describeResults(
  { words, phrases, failedOnly, exclusions },
  lookups,
  totalCount,
  unreadCount,
  filteredOutCount,
) {
  if (!words.length && !failedOnly) return "Type some letters or digits: punctuation is not indexed.";
  const total = `${unreadCount && phrases.length ? "Up to " : ""}${formatResultCount(totalCount)}`;
  if (filteredOutCount) return `${total}, and ${formatNumber(filteredOutCount)} outside the filters`;
  if (totalCount) return total;
  const missing = lookups.find(({ scores }) => !scores.some(Boolean));
  if (missing) return `${total}: no word starts with “${missing.word}”`;
  return phrases.length || failedOnly || exclusions.length ? total : `${total}: no one page has all of these words`;
}

/**
 * @param {Query} query
 * @param {number} totalCount
 */
function describeProgress({ words, failedOnly }, totalCount) {
  if (!index.listings.length) return "Loading the index…";
  const coverage = `the newest ${formatNumber(index.listings.length)} of ${formatNumber(Number(form.dataset.count))} pages`;
  return words.length || failedOnly
    ? `${formatResultCount(totalCount)} in ${coverage}. Loading the rest…`
    : `Loaded ${coverage}…`;
}

/** @param {ViewState} state */
function searchAndRestore(state) {
  pendingSearch = runSearch(state.resultCount).then(() => restoreViewState(state));
  return pendingSearch;
}

async function showMoreResults() {
  const shownCount = resultList.children.length;
  await searchAndRestore({ ...getViewState(), resultCount: shownCount + PAGE_SIZE });
  resultList.children[shownCount]?.querySelector("a")?.focus();
  saveViewState();
}

const getResultDetails = () => [...resultList.querySelectorAll(":scope > * > details")];

/** @returns {ViewState} */
function getViewState() {
  return {
    resultCount: Math.max(resultList.children.length, PAGE_SIZE),
    scrollOffset: scrollY,
    focusedLink: [...resultList.querySelectorAll("a")].findIndex((link) => link === document.activeElement),
    openDetails: getResultDetails().flatMap((details, detailsIndex) =>
      details.hasAttribute("open") ? detailsIndex : [],
    ),
  };
}

/** The browser cannot restore the scroll position by itself, because results are rendered after it has tried. */
function saveViewState() {
  clearTimeout(scrollTimer);
  if (resultList.ariaBusy === "false") updateHistory(getCurrentUrl(), getViewState(), true);
}

/** @param {ViewState} state */
async function restoreViewState({ scrollOffset, focusedLink, openDetails = [] }) {
  const details = getResultDetails();
  for (const detailsIndex of openDetails) details[detailsIndex]?.setAttribute("open", "");
  // The content of an opened element is rendered in a later task.
  if (openDetails.length) await new Promise((resolve) => setTimeout(resolve, 30));
  if (focusedLink !== undefined) resultList.querySelectorAll("a")[focusedLink]?.focus({ preventScroll: true });
  if (scrollOffset !== undefined) scrollTo(0, scrollOffset);
}

function readControlsFromUrl() {
  const parameters = new URLSearchParams(location.hash.includes("=") ? location.hash.slice(1) : location.search);
  for (const control of controls) {
    control.value = parameters.get(control.id) ?? "";
    // A <select> that has no such option would otherwise show none.
    control.value ||= "";
  }
}

function writeControlsToUrl() {
  const url = getCurrentUrl();
  url.search = "";
  // Unlike the query string, the fragment is never sent to a server.
  url.hash = `${new URLSearchParams(controls.filter(({ value }) => value).map(({ id, value }) => [id, value]))}`;
  updateHistory(url, null, true);
}

function handleInput() {
  writeControlsToUrl();
  pendingSearch = runSearch();
}

/** @param {KeyboardEvent} event */
async function handleKeydown(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const target = /** @type {HTMLElement} */ (event.target);
  const visibleLinks = [...resultList.querySelectorAll("a")].filter((link) => link.checkVisibility());
  const focusOrder = [queryInput, ...visibleLinks, moreButton];
  const focusIndex = focusOrder.indexOf(target);
  if ((event.key === "/" && !target.matches("input, select")) || (event.key === "Escape" && focusIndex > 0)) {
    event.preventDefault();
    queryInput.focus();
    queryInput.select();
  } else if (focusIndex >= 0 && (event.key === "ArrowDown" || event.key === "ArrowUp")) {
    event.preventDefault();
    focusOrder[focusIndex + (event.key === "ArrowDown" ? 1 : -1)]?.focus();
  } else if (event.key === "Enter" && target === queryInput) {
    await pendingSearch;
    // On a touch screen, Enter is pressed to close the keyboard.
    if (matchMedia("(pointer: coarse)").matches) queryInput.blur();
    else resultList.querySelector("a")?.click();
  }
}

/** Adds each segment to the index once it has arrived, and repeats the search, until the page has loaded. */
async function loadIndex() {
  const pageParsed = new Promise((resolve) => addEventListener("DOMContentLoaded", resolve));
  while (!isIndexComplete) {
    const isParsed = document.readyState !== "loading";
    const previousCount = index.listings.length;
    index = await readNewSegments(index);
    isIndexComplete = isParsed;
    const startTime = performance.now();
    if (isIndexComplete || index.listings.length > previousCount)
      await searchAndRestore(history.state ?? getViewState());
    const backoffMs = POLL_DELAY_FACTOR * (performance.now() - startTime);
    const delayMs = Math.min(Math.max(backoffMs, MIN_POLL_DELAY_MS), MAX_POLL_DELAY_MS);
    await Promise.race([pageParsed, new Promise((resolve) => setTimeout(resolve, delayMs))]);
  }
}

form.addEventListener("input", handleInput);
moreButton.addEventListener("click", showMoreResults);
clearFiltersButton.addEventListener("click", () => {
  for (const filter of [projectFilter, fromFilter, toFilter]) filter.value = "";
  queryInput.focus();
  handleInput();
});
resultList.addEventListener("click", saveViewState);
addEventListener("scroll", () => {
  clearTimeout(scrollTimer);
  scrollTimer = setTimeout(saveViewState, SCROLL_DEBOUNCE_MS);
});
addEventListener("keydown", handleKeydown);
addEventListener("hashchange", () => {
  readControlsFromUrl();
  searchAndRestore(history.state ?? { resultCount: PAGE_SIZE });
});
history.scrollRestoration = "manual";
// Text that was typed before this script ran is kept.
if (queryInput.value && !location.hash && !location.search) writeControlsToUrl();
else readControlsFromUrl();
loadIndex();
