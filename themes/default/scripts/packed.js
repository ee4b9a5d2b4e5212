// Reads the parts of a page that are stored as text in inert elements.

const FIRST_DIGIT_CODE = 40;
const TILDE_CODE = 126;
/** The value of `~`, which replaces `<`. */
const TILDE_VALUE = 20;

/**
 * @param {string} text in the encoding of `encode_base85` in rendering/packing.py
 * @returns {Uint8Array<ArrayBuffer>}
 */
export function decodeBase85(text) {
  const codes = new TextEncoder().encode(text);
  const getValue = (/** @type {number} */ code) => (code === TILDE_CODE ? TILDE_VALUE : code - FIRST_DIGIT_CODE);
  const bytes = new Uint8Array(Math.floor((codes.length * 4) / 5));
  for (let index = 0, remainders = 0; index < bytes.length; index++) {
    remainders = index % 4 ? (remainders / 3) | 0 : getValue(codes[bytes.length + index / 4]);
    bytes[index] = 3 * getValue(codes[index]) + (remainders % 3);
  }
  return bytes;
}

/**
 * @param {Element & {payload?: Uint8Array<ArrayBuffer>}} element In a decrypted page, it has `payload` in place of text.
 * @returns {Uint8Array<ArrayBuffer>} its compressed content
 */
export function readPayload(element) {
  return element.payload ?? decodeBase85(element.textContent ?? "");
}

/**
 * @param {BufferSource} bytes a gzip stream
 * @returns {Response} its content, to read as text, JSON or bytes
 */
export function inflateBytes(bytes) {
  return new Response(new Response(bytes).body?.pipeThrough(new DecompressionStream("gzip")));
}

/**
 * @param {Element} element a `<script type="application/gzip">`
 * @returns {Response} its content, to read as text, JSON or bytes
 */
export function inflateElement(element) {
  return inflateBytes(readPayload(element));
}
