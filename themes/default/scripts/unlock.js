// The wrapper of an encrypted page: gets the key, and replaces the document with the page as its segments are decrypted.
// The script runs while the ciphertext is still downloading.

import { appendSegment, finishPage, mountPage, unmountPage } from "./unlock/document.js";
import { deriveKey } from "./unlock/keys.js";
import { decryptSegments } from "./unlock/segments.js";
import { deleteKey, loadKey, storeKey } from "./unlock/storage.js";

/** @param {string} selector */
const getElement = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

const form = getElement("form");
const { salt = "", iterations = "", keyId = "", pageId = "", segmentCount = "" } = form.dataset;
const passphraseInput = /** @type {HTMLInputElement} */ (getElement("#passphrase"));
const messages = /** @type {HTMLTemplateElement} */ (getElement("#messages")).content;

/** @param {"passphrase" | "ciphertext" | "context"} cause */
function showError(cause) {
  getElement("main").hidden = false;
  getElement("#error").textContent = messages.querySelector(`[data-error=${cause}]`)?.textContent ?? "";
  form.hidden = getElement("#hint").hidden = cause !== "passphrase";
}

/** @param {SubmitEvent} event */
async function submitPassphrase(event) {
  event.preventDefault();
  if (form.ariaBusy === "true") return;
  form.ariaBusy = "true";
  getElement("#error").textContent = "";
  const derived = await deriveKey(passphraseInput.value, salt, Number(iterations));
  if (derived.keyId === keyId) {
    await openPage(derived.key, await storeKey(keyId, derived.key));
    return;
  }
  form.ariaBusy = "false";
  passphraseInput.ariaInvalid = "true";
  showError("passphrase");
  passphraseInput.focus();
  passphraseInput.select();
}

/**
 * @param {CryptoKey} key
 * @param {boolean} isKeyStored
 */
async function openPage(key, isKeyStored) {
  try {
    const segments = decryptSegments(key, pageId, Number(segmentCount));
    await mountPage(await segments[0]);
    enableLock(isKeyStored);
    for (const segment of segments.slice(1)) appendSegment(await segment);
  } catch {
    unmountPage();
    showError("ciphertext");
    return;
  }
  addEventListener("DOMContentLoaded", restoreScrollPosition);
  finishPage();
}

/** @param {boolean} isKeyStored */
function enableLock(isKeyStored) {
  // A site's theme may have no Lock button of its own.
  if (!document.querySelector("button#lock")) document.body.prepend(...messages.querySelectorAll("#lock"));
  const lockButton = getElement("button#lock");
  lockButton.hidden = false;
  lockButton.addEventListener("click", async () => {
    await deleteKey(keyId);
    location.reload();
  });
  // Another tab may have locked the archive, or this page may be returning from the back/forward cache.
  const reloadIfLocked = async () => (await loadKey(keyId)) ?? location.reload();
  if (isKeyStored) addEventListener("focus", reloadIfLocked);
  addEventListener("pageshow", ({ persisted }) => persisted && reloadIfLocked());
}

/** The browser restores the scroll position of the short wrapper, before the page is decrypted, so it is done again. */
function restoreScrollPosition() {
  const getStorageKey = () => `scroll ${location.pathname}`;
  const [navigation] = /** @type {PerformanceNavigationTiming[]} */ (performance.getEntriesByType("navigation"));
  try {
    const offset = sessionStorage.getItem(getStorageKey());
    const isRevisit = navigation?.type === "reload" || navigation?.type === "back_forward";
    if (offset && isRevisit && history.scrollRestoration === "auto") scrollTo(0, Number(offset));
    addEventListener("pagehide", () => sessionStorage.setItem(getStorageKey(), `${scrollY}`));
  } catch {
    // Storage is blocked, so the page opens at its top or at its fragment.
  }
}

async function start() {
  if (!globalThis.crypto?.subtle) {
    showError("context");
    return;
  }
  const key = await loadKey(keyId);
  if (key) {
    await openPage(key, true);
    return;
  }
  form.addEventListener("submit", submitPassphrase);
  getElement("main").hidden = false;
  passphraseInput.focus();
}

start();
