// Stores decryption keys in IndexedDB, which can hold a CryptoKey without exposing its bytes.
// Where IndexedDB is blocked, no key is stored and each page asks for the passphrase.

const DATABASE_NAME = "runshelf";
const STORE_NAME = "keys";

/**
 * @param {IDBTransactionMode} mode
 * @param {(store: IDBObjectStore) => IDBRequest} makeRequest
 * @returns {Promise<unknown>} the request's result, once a write is committed, or undefined without storage
 */
async function runTransaction(mode, makeRequest) {
  try {
    const opening = indexedDB.open(DATABASE_NAME);
    opening.onupgradeneeded = () => opening.result.createObjectStore(STORE_NAME);
    await new Promise((resolve, reject) => Object.assign(opening, { onsuccess: resolve, onerror: reject }));
    const transaction = opening.result.transaction(STORE_NAME, mode);
    const request = makeRequest(transaction.objectStore(STORE_NAME));
    // An open connection would keep the page out of the back/forward cache. It closes after the transaction.
    opening.result.close();
    await new Promise((resolve, reject) => {
      Object.assign(transaction, { oncomplete: resolve, onabort: reject });
      // Every page waits for a read, so that does not also wait for the commit.
      if (mode === "readonly") request.onsuccess = resolve;
    });
    return request.result;
  } catch {
    return undefined;
  }
}

/**
 * @param {string} keyId
 * @returns {Promise<CryptoKey | undefined>}
 */
export async function loadKey(keyId) {
  const key = await runTransaction("readonly", (store) => store.get(keyId));
  return key instanceof CryptoKey ? key : undefined;
}

/**
 * @param {string} keyId
 * @param {CryptoKey} key
 * @returns {Promise<boolean>} whether the key was stored
 */
export async function storeKey(keyId, key) {
  return (await runTransaction("readwrite", (store) => store.put(key, keyId))) === keyId;
}

/** @param {string} keyId */
export async function deleteKey(keyId) {
  await runTransaction("readwrite", (store) => store.delete(keyId));
}
