// Looks words up in the packed index. generator/site/search/segments.py describes the format.

import { inflateElement } from "../packed.js";

const SEGMENT_CAPACITY = 128;
const FIELD_COUNT = 9;
const LAST_POSTING_FLAG = 128;
const NEWLINE_BYTE = 10;
const MAX_CACHED_SHARDS = 512;
/** The weight of a term that only starts with the query word, relative to an exact match. */
const PREFIX_WEIGHT = 0.5;

/**
 * @typedef {object} Listing a page that a result can link to
 * @property {string} href
 * @property {string} title
 * @property {string} project
 * @property {string} time
 * @property {string} thread
 * @property {number[]} entryFlags for each entry from 1: 1 if it failed, plus twice the bit length of its length
 * @property {Element} packedEntries
 */
/** @typedef {{firstListing: number, firstTerms: string[], shards: Element[]}} Segment */
/**
 * @typedef {object} SearchIndex
 * @property {Listing[]} listings newest first
 * @property {Segment[]} segments
 * @property {number[]} fieldWeights
 */
/**
 * @typedef {object} Shard
 * @property {string[]} terms
 * @property {Uint32Array} postingOffsets the first posting of each term
 * @property {Uint8Array} documents the index within the segment of each posting's listing
 * @property {Uint8Array} fields
 * @property {Uint32Array} firstEntries
 * @property {Uint8Array} bitmapFlags 1 for a posting whose later entries are a bitmap, and 0 if they are gaps
 * @property {Uint32Array} byteOffsets where the later entries of each posting start in `bytes`
 * @property {Uint8Array} bytes
 */
/**
 * @typedef {object} WordLookup the occurrences of one word
 * @property {string} word
 * @property {Float32Array} scores the weight of its best match in each listing, or 0
 * @property {Uint8Array[]} entryBits for each listing that has the word, a bit for each entry. Entry 0 is the title.
 * @property {number} rarity the inverse document frequency
 */

/** Reads unsigned LEB128 numbers. */
class VarintReader {
  /**
   * @param {Uint8Array} bytes
   * @param {number} offset
   */
  constructor(bytes, offset) {
    this.bytes = bytes;
    this.offset = offset;
  }

  read() {
    for (let value = 0, shift = 0; ; shift += 7) {
      const byte = this.bytes[this.offset++];
      value |= (byte & 127) << shift;
      if (!(byte & 128)) return value;
    }
  }
}

/** @type {Map<Element, Promise<Shard>>} a least-recently-used cache */
const shardCache = new Map();

/**
 * Reads the headers of the segments that have arrived. Everything else stays packed until a query needs it.
 * @param {SearchIndex} index the segments that were read before
 * @returns {Promise<SearchIndex>} a copy of `index` with the new segments
 */
export async function readNewSegments({ listings, segments, fieldWeights }) {
  // A header is the last element of its segment. It may be incomplete until the parser has moved past it.
  const isComplete = (/** @type {Element} */ header) => header.nextSibling || document.readyState !== "loading";
  const newHeaders = [...document.querySelectorAll("[data-segment]")].slice(segments.length).filter(isComplete);
  const entryElements = document.querySelectorAll("[data-entries]");
  const shardCount = segments.reduce((count, { shards }) => count + shards.length, 0);
  const newShards = [...document.querySelectorAll("[data-terms]")].slice(shardCount);
  const index = { listings: [...listings], segments: [...segments], fieldWeights };
  for (const { rows, starts } of await Promise.all(newHeaders.map((header) => inflateElement(header).json()))) {
    const shards = newShards.splice(0, starts.length);
    index.segments.push({ firstListing: index.listings.length, firstTerms: starts.map(toSortKey), shards });
    for (const [href, title, project, time, thread, entryFlags] of rows) {
      const packedEntries = entryElements[index.listings.length];
      index.listings.push({ href, title, project, time, thread, entryFlags, packedEntries });
    }
  }
  return index;
}

/**
 * @param {SearchIndex} index
 * @param {string} word
 * @param {boolean} exactOnly whether to ignore the terms that only start with `word`
 * @returns {Promise<WordLookup>}
 */
export async function lookUpWord({ listings, segments, fieldWeights }, word, exactOnly = false) {
  const scores = new Float32Array(listings.length);
  /** @type {Uint8Array[]} */
  const entryBits = new Array(listings.length);
  let listingCount = 0;

  /**
   * @param {Segment} segment
   * @param {Shard} shard
   */
  function addPostings(segment, shard) {
    shard.terms.forEach((term, termIndex) => {
      if (exactOnly ? term !== word : !term.startsWith(word)) return;
      const termWeight = term === word ? 1 : PREFIX_WEIGHT;
      for (let posting = shard.postingOffsets[termIndex]; posting < shard.postingOffsets[termIndex + 1]; posting++) {
        const listingIndex = segment.firstListing + shard.documents[posting];
        if (!scores[listingIndex]) listingCount++;
        scores[listingIndex] = Math.max(scores[listingIndex], fieldWeights[shard.fields[posting]] * termWeight);
        entryBits[listingIndex] ??= new Uint8Array((listings[listingIndex].entryFlags.length >> 3) + 1);
        setEntryBits(entryBits[listingIndex], shard, posting);
      }
    });
  }

  const pendingShards = segments.flatMap((segment) =>
    findShards(segment, word, exactOnly).map(async (element) => addPostings(segment, await readShard(element))),
  );
  await Promise.all(pendingShards);
  return { word, scores, entryBits, rarity: Math.log(1 + listings.length / (listingCount || 1)) };
}

/**
 * Sets the bit of each entry of `posting` in `bits`.
 * @param {Uint8Array} bits
 * @param {Shard} shard
 * @param {number} posting
 */
function setEntryBits(bits, { firstEntries, bitmapFlags, byteOffsets, bytes }, posting) {
  const end = byteOffsets[posting + 1];
  let entry = firstEntries[posting];
  bits[entry >> 3] |= 1 << (entry & 7);
  if (bitmapFlags[posting]) {
    const shift = (entry + 1) & 7;
    for (let offset = byteOffsets[posting], index = (entry + 1) >> 3; offset < end; offset++, index++) {
      bits[index] |= bytes[offset] << shift;
      // Beyond the end of `bits` this is zero, and a typed array ignores the assignment.
      bits[index + 1] |= bytes[offset] >> (8 - shift);
    }
    return;
  }
  for (const gaps = new VarintReader(bytes, byteOffsets[posting]); gaps.offset < end; ) {
    entry += gaps.read() + 1;
    bits[entry >> 3] |= 1 << (entry & 7);
  }
}

/**
 * @param {Segment} segment
 * @param {string} word
 * @param {boolean} exactOnly
 * @returns {Element[]} the shards whose range of terms can contain a match of `word`
 */
function findShards({ firstTerms, shards }, word, exactOnly) {
  const key = toSortKey(word);
  return shards.filter((_, shardIndex) => {
    const isInRange = firstTerms[shardIndex] <= key && !(firstTerms[shardIndex + 1] <= key);
    return isInRange || (!exactOnly && firstTerms[shardIndex].startsWith(key));
  });
}

/**
 * Terms are sorted by code point, but strings compare by code unit, which puts surrogates before U+E000.
 * @param {string} term
 */
function toSortKey(term) {
  return term.replace(/[\ud800-\udfff]/g, "\uffff$&");
}

/** @param {Element} element */
function readShard(element) {
  const shard = shardCache.get(element) ?? inflateElement(element).arrayBuffer().then(parseShard);
  shardCache.delete(element);
  shardCache.set(element, shard);
  const [leastRecent] = shardCache.keys();
  if (shardCache.size > MAX_CACHED_SHARDS) shardCache.delete(leastRecent);
  return shard;
}

/**
 * @param {ArrayBuffer} buffer
 * @returns {Shard}
 */
function parseShard(buffer) {
  const bytes = new Uint8Array(buffer);
  let termsEnd = 0;
  while (bytes[termsEnd] !== NEWLINE_BYTE || bytes[termsEnd + 1] !== NEWLINE_BYTE) termsEnd++;
  const terms = new TextDecoder().decode(bytes.subarray(0, termsEnd)).split("\n");
  const columns = bytes.subarray(termsEnd + 2);
  const postingOffsets = new Uint32Array(terms.length + 1);
  let postingCount = 0;
  for (let termIndex = 1; termIndex <= terms.length; postingCount++) {
    if (columns[postingCount] >= LAST_POSTING_FLAG) postingOffsets[termIndex++] = postingCount + 1;
  }
  const varints = new VarintReader(columns, postingCount);
  const headers = new Uint32Array(postingCount).map(() => varints.read());
  const firstEntries = new Uint32Array(postingCount).map(() => varints.read());
  const documents = new Uint8Array(postingCount);
  const fields = new Uint8Array(postingCount);
  const bitmapFlags = new Uint8Array(postingCount);
  const byteOffsets = new Uint32Array(postingCount + 1);
  byteOffsets[0] = varints.offset;
  let documentIndex = 0;
  for (let posting = 0; posting < postingCount; posting++) {
    documentIndex = (documentIndex + columns[posting]) % SEGMENT_CAPACITY;
    documents[posting] = documentIndex;
    fields[posting] = headers[posting] % FIELD_COUNT;
    const code = Math.floor(headers[posting] / FIELD_COUNT);
    bitmapFlags[posting] = code & 1;
    byteOffsets[posting + 1] = byteOffsets[posting] + (code >> 1);
  }
  return { terms, postingOffsets, documents, fields, firstEntries, bitmapFlags, byteOffsets, bytes: columns };
}
