// Changes a part of the page into its fresh copy, touching only what differs, so that focus,
// scrolling, typing and open menus survive. Children with a data-key are matched by it.

export function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (!old.attributes) return void (old.nodeValue = fresh.nodeValue);
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && name !== "open") old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (name !== "open" && old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  // Rows must not swap places under a pointer that is about to press a button in one.
  const held = old.hasAttribute("data-rows") && old.querySelector(":is(button, .button):hover");
  (held ? patchWhereTheyStand : patchChildren)(old, fresh);
}

const keyOf = (node) => `${node.nodeName} ${node.dataset?.key}`;

function byKey(parent) {
  const groups = new Map();
  for (const child of parent.childNodes) {
    if (!groups.has(keyOf(child))) groups.set(keyOf(child), []);
    groups.get(keyOf(child)).push(child);
  }
  return groups;
}

function patchChildren(old, fresh) {
  const olds = byKey(old);
  const wanted = [...fresh.childNodes].map((child) => {
    const match = olds.get(keyOf(child))?.shift();
    if (match) patch(match, child);
    return match ?? child;
  });
  for (const unmatched of [...olds.values()].flat()) unmatched.remove();
  // The child that holds the focus stays put, since moving it would drop the focus.
  const fixed = wanted.findIndex((child) => child.contains(document.activeElement));
  const inOrder = wanted.every((child, at) => old.childNodes[at] === child);
  if (inOrder) return;
  if (fixed < 0) return old.replaceChildren(...wanted);
  wanted[fixed].before(...wanted.slice(0, fixed));
  wanted[fixed].after(...wanted.slice(fixed + 1));
}

function patchWhereTheyStand(old, fresh) {
  const freshes = byKey(fresh);
  for (const row of old.children) {
    const [match] = freshes.get(keyOf(row)) ?? [];
    if (match) patch(row, match);
    else row.classList.add("outdated");
  }
}
