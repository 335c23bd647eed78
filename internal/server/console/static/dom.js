// Builds and updates the page. Strings only ever become text nodes.

/** @typedef {Node | string | number | false | null | undefined} Child */
/** @typedef {Child | Child[]} Content */
/** @typedef {Record<string, string | number | boolean | undefined | (() => void)>} Attributes */

/** @param {string} id @returns {any} */
export const byId = (id) => document.getElementById(id);

/** @param {string} namespace */
const builder = (namespace) =>
  /** @param {string} tag Such as "span.pill.good". @param {Attributes} attributes @param {Content[]} content */
  (tag, attributes = {}, ...content) => {
    const [name, ...classes] = tag.split(".");
    const element = /** @type {HTMLElement} */ (document.createElementNS(namespace, name));
    for (const [key, value] of Object.entries(attributes)) {
      if (typeof value === "function") element.onclick = value;
      else if (value !== undefined && value !== false) element.setAttribute(key, String(value));
    }
    element.classList.add(...classes);
    for (const child of content.flat()) {
      if (child || child === 0) element.append(child instanceof Node ? child : String(child));
    }
    return element;
  };

export const h = builder("http://www.w3.org/1999/xhtml");
export const svg = builder("http://www.w3.org/2000/svg");

/**
 * Gives an element new content by changing only what differs, so that focus,
 * selections and clicks survive a refresh. Rows that come and go need a data-key.
 * @param {string} id @param {Content[]} content
 */
export function render(id, ...content) {
  morphChildren(byId(id), h("div", {}, ...content));
}

/** @param {Node} node */
const identity = (node) => node.nodeName + (node instanceof Element ? node.getAttribute("data-key") : "");

/** @param {Node} parent @param {Node} model */
function morphChildren(parent, model) {
  const wanted = [...model.childNodes];
  const identities = new Set(wanted.map(identity));
  for (const old of [...parent.childNodes]) if (!identities.has(identity(old))) old.remove();
  wanted.forEach((node, i) => {
    const old = parent.childNodes[i];
    if (!old || identity(old) !== identity(node)) parent.insertBefore(node, old ?? null);
    else if (old instanceof Element) morph(/** @type {HTMLElement} */ (old), /** @type {HTMLElement} */ (node));
    else if (old.nodeValue !== node.nodeValue) old.nodeValue = node.nodeValue;
  });
  for (const extra of [...parent.childNodes].slice(wanted.length)) extra.remove();
}

/** @param {HTMLElement} old @param {HTMLElement} model */
function morph(old, model) {
  for (const name of old.getAttributeNames()) if (!model.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of model.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  old.onclick = model.onclick;
  morphChildren(old, model);
}
