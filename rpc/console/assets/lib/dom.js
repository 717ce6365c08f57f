// Builds and updates elements. A string only ever becomes a text node or an attribute's value.

/** @typedef {Node|string|number|false|null|undefined|Child[]} Child */

const events = ["onclick", "onchange", "onsubmit", "onkeydown", "onpointerover", "onpointerleave", "onfocus"];

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (events.includes(name)) element[name] = value;
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

/**
 * @param {string} tag A name and its classes, as in "div.card.wide".
 * @param {?Object} [attributes]
 * @param {...Child} children
 * @returns {HTMLElement}
 */
export function h(tag, attributes, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = fill(document.createElement(name), attributes, children);
  if (classes.length) element.classList.add(...classes);
  return element;
}

/** Like h, for SVG. Its geometry is in attributes, so drawing needs no inline style. */
export function svg(name, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", name), attributes, children);
}

const keyOf = (node) => node.dataset?.key;

/**
 * Makes target's children like source's, keeping the nodes that it can, so that a live update
 * disturbs neither focus nor selection. A node is reused only for the same data-key.
 * @param {Element} target
 * @param {Element} source It is taken apart.
 */
export function patch(target, source) {
  const fresh = [...source.childNodes];
  const wanted = new Set(fresh.map(keyOf));
  let old = target.firstChild;
  const drop = () => {
    const next = old.nextSibling;
    old.remove();
    old = next;
  };
  for (const node of fresh) {
    while (old && keyOf(old) && !wanted.has(keyOf(old))) drop();
    if (old?.nodeName === node.nodeName && keyOf(old) === keyOf(node)) {
      update(old, node);
      old = old.nextSibling;
    } else {
      target.insertBefore(node, old);
    }
  }
  while (old) drop();
}

function update(old, node) {
  if (old instanceof Text) {
    if (old.data !== node.data) old.data = node.data;
    return;
  }
  for (const name of old.getAttributeNames()) if (!node.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of node.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  for (const name of events) old[name] = node[name];
  const { value } = node;
  patch(old, node);
  if (old instanceof HTMLSelectElement && old.value !== value) old.value = value;
}
