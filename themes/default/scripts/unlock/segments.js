// Decrypts the segments of the page as the wrapper's parser adds them. rendering/page_segments.py defines the format.

import { inflateBytes } from "../packed.js";
import { decryptBytes } from "./keys.js";

/** @typedef {{markup: string, payloads: Uint8Array}} PageSegment */

const LENGTH_BYTES = 4;
const GZIP_FIRST_BYTE = 0x1f;

/** The parser goes on adding to this element after the decrypted page has replaced the wrapper. */
const wrapperBody = document.body;

/**
 * Decrypts all segments concurrently, each one as soon as it has arrived.
 * @param {CryptoKey} key
 * @param {string} pageId
 * @param {number} segmentCount
 * @returns {Promise<PageSegment>[]} A promise is rejected if its segment is missing or was altered.
 */
export function decryptSegments(key, pageId, segmentCount) {
  const segments = readCiphertexts(segmentCount).map(async (ciphertext, index) => {
    const data = decodeBase64(await ciphertext);
    return decodeSegment(await decryptBytes(key, data, `${pageId} ${index}/${segmentCount}`));
  });
  // The caller stops at the first rejection, and the others must not be reported as unhandled.
  Promise.allSettled(segments);
  return segments;
}

/**
 * @param {number} count
 * @returns {Promise<string>[]} the text of the first `count` ciphertext elements, each once it is completely parsed
 */
function readCiphertexts(count) {
  /** @type {PromiseWithResolvers<string>[]} */
  const pendingTexts = Array.from({ length: count }, () => Promise.withResolvers());
  const texts = pendingTexts.map(({ promise }) => promise);

  /** @param {boolean} isParsed whether the wrapper's parser has finished */
  function takeElements(isParsed) {
    for (const element of wrapperBody.querySelectorAll("script[type$=encrypted]")) {
      // The text of an element may be incomplete until the parser has moved past it.
      if (!isParsed && !element.nextSibling) return;
      pendingTexts.shift()?.resolve(element.textContent ?? "");
      element.remove();
    }
    if (isParsed) for (const { reject } of pendingTexts) reject(new Error("a segment is missing"));
  }

  if (document.readyState === "loading") {
    new MutationObserver(() => takeElements(false)).observe(wrapperBody, { childList: true });
    document.addEventListener("readystatechange", () => takeElements(true), { once: true });
  }
  takeElements(document.readyState !== "loading");
  return texts;
}

/**
 * @param {string} text
 * @returns {Uint8Array<ArrayBuffer>}
 */
function decodeBase64(text) {
  // The native decoder is much faster, but browsers have had it only since 2025.
  if (Uint8Array.fromBase64) return Uint8Array.fromBase64(text);
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let index = 0; index < binary.length; index++) bytes[index] = binary.charCodeAt(index);
  return bytes;
}

/**
 * @param {ArrayBuffer} plaintext
 * @returns {Promise<PageSegment>}
 */
async function decodeSegment(plaintext) {
  const markupLength = new DataView(plaintext).getUint32(0);
  const markupBytes = new Uint8Array(plaintext, LENGTH_BYTES, markupLength);
  const isGzipped = markupBytes[0] === GZIP_FIRST_BYTE;
  const markup = isGzipped ? await inflateBytes(markupBytes).text() : new TextDecoder().decode(markupBytes);
  return { markup, payloads: new Uint8Array(plaintext, LENGTH_BYTES + markupLength) };
}
