// DOM helpers for the modules of the report page.

/**
 * Return the first element in `root` that matches `selector`. The type assumes that the template has one.
 * @param {string} selector
 * @param {ParentNode} root
 */
export const queryOne = (selector, root = document) => /** @type {HTMLElement} */ (root.querySelector(selector));

/**
 * @param {string} selector
 * @param {ParentNode} root
 */
export const queryAll = (selector, root = document) =>
  /** @type {HTMLElement[]} */ ([...root.querySelectorAll(selector)]);

/**
 * Return the target of `event`, or its nearest ancestor, that matches `selector`.
 * @param {Event} event
 * @param {string} selector
 */
export const findTarget = (event, selector) =>
  /** @type {HTMLElement | null} */ (/** @type {Element} */ (event.target).closest(selector));

/**
 * Return the index of the `.row` element `row` in its list, or NaN if there is no element.
 * @param {HTMLElement | null} row
 */
export const getRowIndex = (row) => Number(row?.dataset.index);

/** Let the browser paint and handle input. */
export const yieldToBrowser = () => new Promise((resolve) => setTimeout(resolve));

export const waitForPaint = () => new Promise(requestAnimationFrame).then(yieldToBrowser);
