// One press has one effect, on what the person was looking at. A button that has just been pressed,
// or has just appeared, moved or come to mean something else, takes no press for a moment.

const SETTLES_IN = 600; // Longer than the gap in a double click.
const ACTS = "button[data-call], form button:not([type=button])";

const timers = new WeakMap();

function hold(button) {
  clearTimeout(timers.get(button));
  button.ariaDisabled = true;
  timers.set(button, setTimeout(() => (button.ariaDisabled = null), SETTLES_IN));
}

function survey() {
  const dialogs = document.querySelectorAll("dialog[open]").length; // One that closes uncovers the page.
  return new Map([...document.querySelectorAll(ACTS)].map((button) => {
    const version = button.closest("[data-version]")?.dataset.version;
    const meaning = [dialogs, button.checkVisibility?.(), button.textContent, button.dataset.body, version].join();
    return [button, { meaning, box: button.getBoundingClientRect() }];
  }));
}

function hasMoved(from, to) {
  const [x, y] = [to.x + to.width / 2, to.y + to.height / 2];
  return x < from.left || x > from.right || y < from.top || y > from.bottom;
}

function holdChanged(before) {
  for (const [button, { meaning, box }] of survey()) {
    const was = before.get(button);
    // A reply that is being written pushes its Stop button along, which must work all the same.
    const mayMove = "mayMove" in button.parentElement.dataset;
    if (was?.meaning !== meaning || (hasMoved(was.box, box) && !mayMove)) hold(button);
  }
}

/** Make a change to the page that the person may not be expecting. */
export function changing(change) {
  const before = survey();
  change();
  holdChanged(before);
}

let lastClick = -Infinity;

addEventListener("click", (event) => {
  const button = event.target.closest(ACTS);
  const isDouble = event.detail > 1 || event.timeStamp - lastClick < SETTLES_IN;
  lastClick = event.timeStamp;
  // Enter in a field clicks its form's button, but is not aimed at it.
  const isAimed = event.detail > 0 || button === document.activeElement;
  if (button && isAimed && (button.ariaDisabled || event.detail > 1)) {
    event.preventDefault();
    event.stopPropagation();
    if (!isDouble) document.dispatchEvent(new Event("pressignored"));
    return;
  }
  if (button) hold(button);
  setTimeout(holdChanged, 0, survey());
}, { capture: true });

addEventListener("keydown", (event) => {
  const sends = event.target.matches("button, input") || (event.target.matches("[data-enter-sends]") && !event.shiftKey);
  if (event.repeat && event.key === "Enter" && sends) {
    event.preventDefault();
    event.stopPropagation();
  }
}, { capture: true });

holdChanged(new Map());
addEventListener("pageshow", ({ persisted }) => persisted && holdChanged(new Map()));
