// A decoder for Zstandard (RFC 8878), which `DecompressionStream` lacks.
//
// It reads only what rendering/packing.py writes: one frame that has a content size, a checksum and no dictionary.

import { readPayload } from "./packed.js";

const RAW = 0;
const RUN_LENGTH = 1;
const COMPRESSED = 2;
/** In the mode of a sequence table, this value replaces `RAW`. */
const PREDEFINED = 0;
const MIN_NATIVE_COPY_BYTES = 32;

/**
 * @typedef {object} DecodingTable maps each state of an FSE or Huffman code to its symbol
 * @property {number} stateBits
 * @property {Uint8Array} symbols
 * @property {Uint8Array} bitCounts the number of bits that each state consumes
 * @typedef {DecodingTable & {nextStates: Uint16Array}} FseTable
 */

/** @type {(value: number, count: number) => number[]} */
const repeatValue = (value, count) => Array(count).fill(value);
const getHighestBit = (/** @type {number} */ value) => 31 - Math.clz32(value);

/**
 * Return the number of extra bits and the smallest value of each code of a length.
 * @param {number} minLength
 * @param {number[]} bitCounts
 */
function buildLengthCodes(minLength, bitCounts) {
  const baselines = [minLength];
  bitCounts.forEach((bitCount, code) => baselines.push(baselines[code] + (1 << bitCount)));
  return { bitCounts, baselines };
}

const SHORT_CODE_BITS = [1, 1, 1, 1, 2, 2, 3, 3, 4];
const LONG_CODE_BITS = [7, 8, 9, 10, 11, 12, 13, 14, 15, 16];
const LITERAL_LENGTHS = buildLengthCodes(0, [...repeatValue(0, 16), ...SHORT_CODE_BITS, 6, ...LONG_CODE_BITS]);
const MATCH_LENGTHS = buildLengthCodes(3, [...repeatValue(0, 32), ...SHORT_CODE_BITS, 4, 5, ...LONG_CODE_BITS]);
/** For literal lengths, offsets and match lengths. */
const PREDEFINED_TABLES = [
  buildFseTable(6, [4, 3, ...repeatValue(2, 11), 1, 1, 1, ...repeatValue(2, 9), 3, 2, 1, 1, 1, 1, 1, -1, -1, -1, -1]),
  buildFseTable(5, [...repeatValue(1, 6), 2, 2, 2, ...repeatValue(1, 15), ...repeatValue(-1, 5)]),
  buildFseTable(6, [1, 4, 3, ...repeatValue(2, 6), ...repeatValue(1, 37), ...repeatValue(-1, 7)]),
];

/** Reads little-endian fields of up to 25 bits. It loads four bytes at a time, which the final checksum makes safe. */
class BitReader {
  /** @param {Uint8Array} bytes */
  constructor(bytes, bitOffset = 0) {
    this.bytes = bytes;
    this.view = new DataView(bytes.buffer, bytes.byteOffset);
    this.bitOffset = bitOffset;
  }

  /** @param {number} bitCount */
  peek(bitCount, bitOffset = this.bitOffset) {
    return (this.view.getInt32(bitOffset >>> 3, true) >>> (bitOffset & 7)) & ((1 << bitCount) - 1);
  }

  /** @param {number} bitCount */
  read(bitCount) {
    const value = this.peek(bitCount);
    this.bitOffset += bitCount;
    return value;
  }

  /** @param {number} bitCount */
  readBackward(bitCount) {
    this.bitOffset -= bitCount;
    return this.peek(bitCount);
  }

  /** @param {number} byteCount */
  readBytes(byteCount) {
    const start = this.bitOffset / 8;
    this.bitOffset += 8 * byteCount;
    return this.bytes.subarray(start, start + byteCount);
  }

  /**
   * Skip to `endOffset`, and return a reader at the end mark of the stream that is read backward from there.
   * @param {number} endOffset in bits
   */
  openBackwardStream(endOffset) {
    this.bitOffset = endOffset;
    return new BitReader(this.bytes, endOffset - 8 + getHighestBit(this.peek(8, endOffset - 8)));
  }
}

/**
 * @param {number} stateBits
 * @param {number[]} frequencies the number of states of each symbol, or -1 for one state at the end of the table
 * @returns {FseTable}
 */
function buildFseTable(stateBits, frequencies) {
  const size = 1 << stateBits;
  const symbols = new Uint8Array(size);
  let spreadEnd = size;
  frequencies.forEach((frequency, symbol) => {
    if (frequency < 0) symbols[--spreadEnd] = symbol;
  });
  let position = 0;
  frequencies.forEach((frequency, symbol) => {
    for (let count = 0; count < frequency; count++) {
      symbols[position] = symbol;
      do position = (position + (size >> 1) + (size >> 3) + 3) % size;
      while (position >= spreadEnd);
    }
  });
  const counters = frequencies.map(Math.abs);
  const bitCounts = new Uint8Array(size);
  const nextStates = new Uint16Array(size);
  symbols.forEach((symbol, state) => {
    const counter = counters[symbol]++;
    bitCounts[state] = stateBits - getHighestBit(counter);
    nextStates[state] = (counter << bitCounts[state]) - size;
  });
  return { stateBits, symbols, bitCounts, nextStates };
}

/** @param {BitReader} input */
function readFseTable(input) {
  const stateBits = input.read(4) + 5;
  const frequencies = [];
  for (let remaining = 1 << stateBits; remaining > 0; ) {
    // The smallest values are one bit shorter than the others.
    const shortBits = getHighestBit(remaining + 1);
    const shortCount = (2 << shortBits) - remaining - 2;
    let value = input.read(shortBits);
    if (value >= shortCount && input.read(1)) value += (1 << shortBits) - shortCount;
    const frequency = value - 1;
    frequencies.push(frequency);
    remaining -= Math.abs(frequency);
    for (let hasMoreZeros = !frequency; hasMoreZeros; ) {
      const zeroCount = input.read(2);
      frequencies.push(...repeatValue(0, zeroCount));
      hasMoreZeros = zeroCount === 3;
    }
  }
  input.read(-input.bitOffset & 7);
  return buildFseTable(stateBits, frequencies);
}

/** @type {(table: FseTable, state: number, stream: BitReader) => number} */
const readNextState = (table, state, stream) => table.nextStates[state] + stream.readBackward(table.bitCounts[state]);

/**
 * Return the Huffman weight of each symbol but the last.
 * @param {BitReader} input
 */
function readHuffmanWeights(input) {
  const header = input.read(8);
  if (header > 127) {
    const weightCount = header - 127;
    const pairs = [...input.readBytes((weightCount + 1) >> 1)];
    return pairs.flatMap((pair) => [pair >> 4, pair & 15]).slice(0, weightCount);
  }
  const endOffset = input.bitOffset + 8 * header;
  const table = readFseTable(input);
  const startOffset = input.bitOffset;
  const stream = input.openBackwardStream(endOffset);
  // Two states alternate until one of them reads past the start of the stream.
  let state = stream.readBackward(table.stateBits);
  let otherState = stream.readBackward(table.stateBits);
  const weights = [];
  while (stream.bitOffset >= startOffset) {
    weights.push(table.symbols[state]);
    [state, otherState] = [otherState, readNextState(table, state, stream)];
  }
  return [...weights, table.symbols[state]];
}

/**
 * @param {BitReader} input
 * @returns {DecodingTable}
 */
function readHuffmanTable(input) {
  const weights = readHuffmanWeights(input);
  const stateCount = weights.reduce((total, weight) => total + ((1 << weight) >> 1), 0);
  const stateBits = getHighestBit(stateCount) + 1;
  weights.push(getHighestBit((1 << stateBits) - stateCount) + 1);
  const symbols = new Uint8Array(1 << stateBits);
  const bitCounts = new Uint8Array(1 << stateBits);
  let start = 0;
  for (const symbol of [...weights.keys()].sort((left, right) => weights[left] - weights[right])) {
    const end = start + ((1 << weights[symbol]) >> 1);
    symbols.fill(symbol, start, end);
    bitCounts.fill(stateBits + 1 - weights[symbol], start, end);
    start = end;
  }
  return { stateBits, symbols, bitCounts };
}

class FrameDecoder {
  #outputOffset = 0;
  #recentOffsets = [1, 4, 8];
  /** @type {DecodingTable} A block can reuse the tables of the previous one. */
  #huffmanTable = PREDEFINED_TABLES[0];
  #sequenceTables = PREDEFINED_TABLES;

  /** @param {Uint8Array} frame */
  constructor(frame) {
    const magicNumberBits = 32;
    this.input = new BitReader(frame, magicNumberBits);
    const descriptor = this.input.read(8);
    const hasWindowSize = !(descriptor & 32);
    if (hasWindowSize) this.input.read(8);
    const sizeBytes = this.input.readBytes(1 << (descriptor >> 6));
    const size = sizeBytes.reduceRight((value, byte) => 256 * value + byte, 0);
    this.output = new Uint8Array(sizeBytes.length === 2 ? size + 256 : size);
  }

  decodeBlocks() {
    const { input } = this;
    for (let isLast = 0; !isLast; ) {
      isLast = input.read(1);
      const type = input.read(2);
      const size = input.read(21);
      if (type === COMPRESSED) this.#decodeSequences(input.bitOffset + 8 * size, this.#readLiterals());
      else this.#append(this.#readUncompressed(type, size));
    }
    return this.output;
  }

  /** @param {Uint8Array} bytes */
  #append(bytes) {
    this.output.set(bytes, this.#outputOffset);
    this.#outputOffset += bytes.length;
  }

  /**
   * @param {number} type `RAW` or `RUN_LENGTH`
   * @param {number} size
   */
  #readUncompressed(type, size) {
    return type === RAW ? this.input.readBytes(size) : new Uint8Array(size).fill(this.input.read(8));
  }

  #readLiterals() {
    const { input } = this;
    const type = input.read(2);
    if (type < COMPRESSED) {
      const sizeBits = input.read(1) ? [12, 20][input.read(1)] : 5;
      return this.#readUncompressed(type, input.read(sizeBits));
    }
    const sizeFormat = input.read(2);
    const sizeBits = [10, 10, 14, 18][sizeFormat];
    const literals = new Uint8Array(input.read(sizeBits));
    const compressedSize = input.read(sizeBits);
    const endOffset = input.bitOffset + 8 * compressedSize;
    if (type === COMPRESSED) this.#huffmanTable = readHuffmanTable(input);
    const { stateBits, symbols, bitCounts } = this.#huffmanTable;
    // There is one stream, or four of which the last has no stored size.
    const streamSizes = sizeFormat ? [input.read(16), input.read(16), input.read(16), 0] : [0];
    const partLength = Math.ceil(literals.length / streamSizes.length);
    streamSizes.forEach((size, index) => {
      const stream = input.openBackwardStream(size ? input.bitOffset + 8 * size : endOffset);
      const part = literals.subarray(index * partLength, (index + 1) * partLength);
      for (let offset = 0; offset < part.length; offset++) {
        const state = stream.peek(stateBits, stream.bitOffset - stateBits);
        part[offset] = symbols[state];
        stream.bitOffset -= bitCounts[state];
      }
    });
    return literals;
  }

  #readSequenceCount() {
    const firstByte = this.input.read(8);
    if (firstByte === 255) return 0x7f00 + this.input.read(16);
    return firstByte < 128 ? firstByte : 256 * (firstByte - 128) + this.input.read(8);
  }

  #readSequenceTables() {
    const modes = this.input.read(8);
    return this.#sequenceTables.map((previousTable, index) => {
      const mode = (modes >> (6 - 2 * index)) & 3;
      if (mode === PREDEFINED) return PREDEFINED_TABLES[index];
      if (mode === RUN_LENGTH) return buildFseTable(0, [...repeatValue(0, this.input.read(8)), 1]);
      return mode === COMPRESSED ? readFseTable(this.input) : previousTable;
    });
  }

  /**
   * Append the sequences of a block, each of which is some of `literals` and then a copy of earlier output.
   * @param {number} endOffset the end of the block, in bits
   * @param {Uint8Array} literals
   */
  #decodeSequences(endOffset, literals) {
    const sequenceCount = this.#readSequenceCount();
    if (!sequenceCount) return this.#append(literals);
    this.#sequenceTables = this.#readSequenceTables();
    const [literalTable, offsetTable, matchTable] = this.#sequenceTables;
    const stream = this.input.openBackwardStream(endOffset);
    let [literalState, offsetState, matchState] = this.#sequenceTables.map((table) =>
      stream.readBackward(table.stateBits),
    );
    /** @type {(codes: typeof MATCH_LENGTHS, code: number) => number} */
    const readLength = (codes, code) => codes.baselines[code] + stream.readBackward(codes.bitCounts[code]);
    const { output } = this;
    let outputOffset = this.#outputOffset;
    let literalOffset = 0;
    for (let index = 0; index < sequenceCount; index++) {
      if (index) {
        literalState = readNextState(literalTable, literalState, stream);
        matchState = readNextState(matchTable, matchState, stream);
        offsetState = readNextState(offsetTable, offsetState, stream);
      }
      const offsetBits = offsetTable.symbols[offsetState];
      const offsetValue = (1 << offsetBits) + stream.readBackward(offsetBits);
      const matchLength = readLength(MATCH_LENGTHS, matchTable.symbols[matchState]);
      const literalLength = readLength(LITERAL_LENGTHS, literalTable.symbols[literalState]);
      const matchOffset = this.#resolveOffset(offsetValue, literalLength);
      for (let count = 0; count < literalLength; count++) output[outputOffset++] = literals[literalOffset++];
      const matchEnd = outputOffset + matchLength;
      // A short match, or one that overlaps its own output, is copied one byte at a time.
      if (matchLength >= MIN_NATIVE_COPY_BYTES && matchLength <= matchOffset) {
        output.copyWithin(outputOffset, outputOffset - matchOffset, matchEnd - matchOffset);
        outputOffset = matchEnd;
      }
      for (; outputOffset < matchEnd; outputOffset++) output[outputOffset] = output[outputOffset - matchOffset];
    }
    this.#outputOffset = outputOffset;
    this.#append(literals.subarray(literalOffset));
  }

  /**
   * Return the offset of a match, and make it the most recent. The values 1 to 3 refer to recent offsets.
   * @param {number} offsetValue
   * @param {number} literalLength
   */
  #resolveOffset(offsetValue, literalLength) {
    const recent = this.#recentOffsets;
    const recentIndex = literalLength ? offsetValue - 1 : offsetValue;
    const offset = offsetValue > 3 ? offsetValue - 3 : (recent[recentIndex] ?? recent[0] - 1);
    if (recentIndex > 1) recent[2] = recent[1];
    if (recentIndex > 0) recent[1] = recent[0];
    return (recent[0] = offset);
  }
}

/**
 * Return the text in `element`.
 * @param {Element} element a `<script type="application/zstd">`
 */
export function decompressElement(element) {
  return new TextDecoder().decode(new FrameDecoder(readPayload(element)).decodeBlocks());
}
