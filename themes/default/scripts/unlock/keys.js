// Key derivation and decryption with WebCrypto. config/encryption.py and rendering/encryption.py define the format.

const NONCE_BYTES = 12;
const KEY_ID_BITS = 128;

/** @param {string} text */
const encodeUtf8 = (text) => new TextEncoder().encode(text);

/** @param {string} purpose */
const getHkdfParameters = (purpose) => ({
  name: "HKDF",
  hash: "SHA-256",
  salt: new Uint8Array(),
  info: encodeUtf8(`runshelf ${purpose}`),
});

/**
 * @param {string} passphrase
 * @param {string} salt
 * @param {number} iterations
 * @returns {Promise<{key: CryptoKey, keyId: string}>} the non-extractable decryption key, and its public ID in hex
 */
export async function deriveKey(passphrase, salt, iterations) {
  const { subtle } = crypto;
  const normalized = passphrase.normalize("NFC").replace(/^[ \t\r\n]+|[ \t\r\n]+$/g, "");
  const baseKey = await subtle.importKey("raw", encodeUtf8(normalized), "PBKDF2", false, ["deriveBits"]);
  const pbkdf2 = { name: "PBKDF2", hash: "SHA-256", salt: encodeUtf8(salt), iterations };
  const masterBits = await subtle.deriveBits(pbkdf2, baseKey, 256);
  const masterKey = await subtle.importKey("raw", masterBits, "HKDF", false, ["deriveBits", "deriveKey"]);
  const aes = { name: "AES-GCM", length: 256 };
  const key = await subtle.deriveKey(getHkdfParameters("encryption"), masterKey, aes, false, ["decrypt"]);
  const idBytes = new Uint8Array(await subtle.deriveBits(getHkdfParameters("key id"), masterKey, KEY_ID_BITS));
  return { key, keyId: Array.from(idBytes, (byte) => byte.toString(16).padStart(2, "0")).join("") };
}

/**
 * @param {CryptoKey} key
 * @param {Uint8Array<ArrayBuffer>} data the nonce, then the ciphertext with its authentication tag
 * @param {string} associatedData
 * @returns {Promise<ArrayBuffer>} the plaintext. The promise is rejected if either input was altered.
 */
export function decryptBytes(key, data, associatedData) {
  const algorithm = { name: "AES-GCM", iv: data.subarray(0, NONCE_BYTES), additionalData: encodeUtf8(associatedData) };
  return crypto.subtle.decrypt(algorithm, key, data.subarray(NONCE_BYTES));
}
