// Replaces the wrapper with the decrypted page, which then loads as if it were arriving from the network.
//
// `document.open` would abort the download of the remaining segments. The page is therefore written to an inert
// document, whose root element is moved into this one; its parser goes on adding to that element. The script of the
// page still gets the usual sequence of `document.readyState` values and load events.

/** @import { PageSegment } from "./segments.js" */

/** A long page is painted once after this many characters of its body, because its full layout takes much longer. */
const FIRST_PAINT_LENGTH = 32_000;
const PENDING_SCRIPT = "script[type='text/plain'][data-type]";

const wrapperRoot = document.documentElement;
const inertDocument = document.implementation.createHTMLDocument();
let isFragmentShown = false;

/** @param {PageSegment} segment the first segment, which has the whole head */
export async function mountPage({ markup, payloads }) {
  const firstPaintOffset = markup.indexOf("</head>") + FIRST_PAINT_LENGTH;
  inertDocument.write(markup.slice(0, firstPaintOffset));
  // The wrapper's policy already covers the page, and the page's own would keep `unmountPage` from restoring its style.
  inertDocument.querySelector("meta[http-equiv=Content-Security-Policy]")?.remove();
  inertDocument.documentElement.dataset.encrypted = "";
  suppressWrapperEvents();
  setReadyState("loading");
  wrapperRoot.replaceWith(inertDocument.documentElement);
  if (markup.length > firstPaintOffset + FIRST_PAINT_LENGTH && !document.hidden)
    await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  appendSegment({ markup: markup.slice(firstPaintOffset), payloads });
}

/** @param {PageSegment} segment */
export function appendSegment({ markup, payloads }) {
  inertDocument.write(markup);
  insertPayloads(payloads);
  navigateToFragment();
  // A classic script runs as soon as it is complete, which is certain once the parser has moved past it.
  if (document.querySelector(`${PENDING_SCRIPT}[data-type=""]`)?.nextSibling) startPageScript();
}

/** Runs the page's script unless it is running, and then load-events.js. */
export function finishPage() {
  inertDocument.close();
  setReadyState("interactive");
  document.dispatchEvent(new Event("readystatechange"));
  startPageScript();
  const { content } = /** @type {HTMLTemplateElement} */ (wrapperRoot.querySelector("#load-events"));
  document.body.append(createScript("module", content.textContent ?? ""));
}

/** Shows the wrapper again. */
export function unmountPage() {
  document.documentElement.replaceWith(wrapperRoot);
}

/**
 * Gives each new packed element its bytes, for `readPayload` in packed.js.
 * @param {Uint8Array} payloads
 */
function insertPayloads(payloads) {
  for (const element of document.querySelectorAll("script[data-payload]")) {
    const [start, end] = `${element.getAttribute("data-payload")}`.split("-").map(Number);
    element.removeAttribute("data-payload");
    Object.assign(element, { payload: payloads.subarray(start, end) });
  }
}

/** The wrapper finishes loading before its last segment is decrypted, so its load events would be early. */
function suppressWrapperEvents() {
  /** @param {Event & {persisted?: boolean}} event */
  const suppress = (event) => event.isTrusted && !event.persisted && event.stopImmediatePropagation();
  for (const type of ["DOMContentLoaded", "load", "pageshow"]) addEventListener(type, suppress, { capture: true });
}

/** @param {DocumentReadyState} value */
function setReadyState(value) {
  Object.defineProperty(document, "readyState", { value, configurable: true });
}

/** Scrolls to the element that the URL's fragment names, and makes it the `:target`, once it is parsed. */
function navigateToFragment() {
  if (!location.hash || isFragmentShown) return;
  const fragment = location.hash.slice(1);
  // Unlike `decodeURIComponent`, this does not throw on a malformed escape.
  const decodedFragment = new URLSearchParams(`id=${fragment}`).get("id") ?? "";
  if (!document.getElementById(fragment) && !document.getElementById(decodedFragment)) return;
  isFragmentShown = true;
  const { state } = history;
  location.replace(location.href);
  history.replaceState(state, "");
}

/** Restores the script and the `<noscript>` elements, which rendering/page_segments.py has made neutral. */
function startPageScript() {
  for (const element of document.querySelectorAll("noembed[data-noscript]"))
    element.replaceWith(Object.assign(document.createElement("noscript"), { textContent: element.textContent }));
  const script = document.querySelector(PENDING_SCRIPT);
  script?.replaceWith(createScript(script.getAttribute("data-type") ?? "", script.textContent));
}

/**
 * @param {string} type
 * @param {string} textContent
 */
function createScript(type, textContent) {
  // Inserted modules that are not async run in the order of their insertion.
  return Object.assign(document.createElement("script"), { type, async: false, textContent });
}
