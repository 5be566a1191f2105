// Users' text reaches the page only as text nodes and attribute values, never as markup.

export const byId = (id) => document.getElementById(id);

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

export function html(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function button(label, action, attributes = {}) {
  const node = html("button", { type: "button", ...attributes }, label);
  node.addEventListener("click", action);
  return node;
}

export const grouped = (count) => count.toLocaleString("en");

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** A multiple of the limit, to three digits. */
export function level(value) {
  if (value >= 1e15 || value < 0.001) return value.toExponential(1);
  const notation = value >= 1e6 ? "compact" : "standard";
  return value.toLocaleString("en", { maximumSignificantDigits: 3, notation });
}

/** Whether the text has every word of the query, in any letter case. */
export function matches(text, query) {
  const words = query.toLowerCase().split(/\s+/);
  return words.every((word) => text.toLowerCase().includes(word));
}

/** The last place in a sorted array whose value is at most the given one, or 0. */
export function placeOf(sorted, value) {
  let [low, high] = [0, sorted.length - 1];
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    if (sorted[middle] <= value) low = middle;
    else high = middle - 1;
  }
  return low;
}

export function nearestPlace(sorted, value) {
  const place = placeOf(sorted, value);
  return sorted[place + 1] - value < value - sorted[place] ? place + 1 : place;
}
