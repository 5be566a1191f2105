// Updates the page in place. Nodes that stay keep their focus, their selection and the scroll.

/**
 * Make the children of `parent` like these nodes and strings, of which empty ones are left out.
 * A node with a `data-key` is matched by that, and keeps its listeners; others go by their order.
 */
export function morph(parent, children) {
  const focused = document.activeElement;
  morphChildren(parent, children.filter(Boolean).map(asNode));
  // A node that is moved loses the focus.
  if (focused !== document.activeElement) focused.focus({ preventScroll: true });
}

const asNode = (child) => (child instanceof Node ? child : new Text(child));

const keyOf = (node) => `${node.nodeName} ${node.dataset?.key ?? ""}`;

function morphChildren(parent, models) {
  const spare = new Map([...parent.childNodes].map((node) => [keyOf(node), []]));
  for (const node of parent.childNodes) spare.get(keyOf(node)).push(node);
  const nodes = models.map((model) => {
    const node = spare.get(keyOf(model))?.shift();
    if (node) morphNode(node, model);
    return node ?? model;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  for (const [place, node] of nodes.entries()) {
    const present = parent.childNodes[place] ?? null;
    if (present !== node) parent.insertBefore(node, present);
  }
}

function morphNode(node, model) {
  if (node.isEqualNode(model)) return;
  if (node instanceof Text) {
    node.data = model.data;
    return;
  }
  for (const name of node.getAttributeNames()) {
    if (!model.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const { name, value } of model.attributes) node.setAttribute(name, value);
  morphChildren(node, [...model.childNodes]);
}
