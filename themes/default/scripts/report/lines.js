// Restores the lines of files and diffs. To compress better, a body stores adjacent lines in one element, and only the
// first line numbers of each hunk.

const MERGED_ELEMENT = /<(\w+)([^<>]*) data-merged>([^]*?)\n<\/\1>/g;
/** The attribute of the old and of the new number, each with the tag of the lines that lack it. */
const NUMBER_ATTRIBUTES = [
  ["data-o", "ins"],
  ["data-n", "del"],
];

/**
 * Return the markup `body` with an element for each line.
 * @param {string} body
 */
export function splitMergedLines(body) {
  return body.replace(
    MERGED_ELEMENT,
    (_, tag, attributes, lines) => `<${tag}${attributes}>${lines.split("\n").join(`\n</${tag}><${tag}>`)}\n</${tag}>`,
  );
}

/** @param {Element} root contains the diffs */
export function numberDiffLines(root) {
  for (const diff of root.querySelectorAll(".numbered")) {
    for (const [attribute, skippedTag] of NUMBER_ATTRIBUTES) {
      let number = NaN;
      for (const line of diff.children) {
        if (line.localName === skippedTag) continue;
        // A `<small>` starts a hunk, whose position may be unknown.
        number = line.localName === "small" ? NaN : Number(line.getAttribute(attribute) ?? number + 1);
        if (number >= 0) line.setAttribute(attribute, `${number}`);
      }
    }
  }
}
