// Replaces zstd.js in a script that loader.js installs. The loader has already defined the decoder.

export const decompressElement = /** @type {any} */ (globalThis).decompressElement;
