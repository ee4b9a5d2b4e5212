// Saves and restores which `<details>` elements are open. A browser closes them on a reload, and on Back from disk.

/**
 * Return the indexes of the open `<details>` elements in `root`.
 * @param {ParentNode} root
 */
export const getOpenDetails = (root) =>
  [...root.querySelectorAll("details")].flatMap((details, index) => (details.open ? index : []));

/**
 * Open the `<details>` elements in `root` that have one of `indexes`, and close the others.
 * @param {ParentNode} root
 * @param {number[]} indexes
 */
export function setOpenDetails(root, indexes) {
  root.querySelectorAll("details").forEach((details, index) => (details.open = indexes.includes(index)));
}
