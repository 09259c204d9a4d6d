// Make a live element look like a fresh one, touching as little as possible, so that focus, selections,
// scroll positions, what is typed and what is open all survive. Children are matched by id, else by place.
// Whatever has data-keep belongs to a script, and is left alone. An open dialog holds what the person is
// writing, so it stays as it is until they close it, even when what it is about has gone.

const belongsToReader = (element, name) =>
  name === "aria-disabled" || (name === "open" && element.matches("details, dialog"));

const isInUse = (node) => node.matches?.("dialog[open], :has(dialog[open])");
const drop = (node) => isInUse(node) || node.remove();

export function morph(live, fresh) {
  if (live.nodeType !== Node.ELEMENT_NODE) {
    if (live.nodeValue !== fresh.nodeValue) live.nodeValue = fresh.nodeValue;
    return;
  }
  if (live.matches("[data-keep], dialog[open]") || live.isEqualNode(fresh)) return;
  for (const { name } of [...live.attributes]) {
    if (!fresh.hasAttribute(name) && !belongsToReader(live, name)) live.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (live.getAttribute(name) !== value && !belongsToReader(live, name)) live.setAttribute(name, value);
  }
  morphChildren(live, fresh);
}

function morphChildren(live, fresh) {
  const wanted = new Set([...fresh.children].map((child) => child.id));
  const byId = new Map();
  for (const child of [...live.children].filter((each) => each.id)) {
    if (wanted.has(child.id)) byId.set(child.id, child);
    else drop(child);
  }
  let place = live.firstChild;
  for (const child of [...fresh.childNodes]) {
    const known = byId.get(child.id);
    // Moving an element would close its dialog and drop its focus, so what is in its way goes instead.
    while (known && place !== known && place && !place.id) {
      const stale = place;
      place = place.nextSibling;
      drop(stale);
    }
    // What is kept only for its dialog is passed over, so that nothing after it has to move.
    while (place?.id && !wanted.has(place.id)) place = place.nextSibling;
    const match = known ?? (place && !child.id && !place.id && isAlike(place, child) ? place : null);
    if (match && match === place) place = place.nextSibling;
    else live.insertBefore(match ?? child, place);
    if (match) morph(match, child);
  }
  while (place) {
    const stale = place;
    place = place.nextSibling;
    drop(stale);
  }
}

// A button must never turn into another while it has the focus or the pointer.
const isAlike = (live, fresh) => live.nodeName === fresh.nodeName && live.dataset?.call === fresh.dataset?.call;
