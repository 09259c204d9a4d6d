// The live screen of a program on a terminal. It only watches, until the owner asks to type.

import { proof } from "./api.js";
import { byId, make } from "./dom.js";
import { draw } from "./sgr.js";

const SCROLLBACK = 2000;
const [APPLICATION_KEYS, VISIBLE_CURSOR, BRACKETED_PASTE] = [1, 25, 2004];
const KEYS = { Enter: "\r", Backspace: "\x7f", Tab: "\t", Escape: "\x1b", Interrupt: "\x03" };
const CURSOR_KEYS = { ArrowUp: "A", ArrowDown: "B", ArrowRight: "C", ArrowLeft: "D", Home: "H", End: "F" };
const NUMBERED_KEYS = { Insert: 2, Delete: 3, PageUp: 5, PageDown: 6 };

const part = (name) => byId(`screen-${name}`);
const source = byId("source").dataset;
const section = byId("screen");
const [pane, keyboard] = [section.querySelector(".terminal"), section.querySelector("input")];

let socket = null;
let joined = ""; // What the socket is for: which process, and whether to type.
let isTyping = false;
let modes = [];
let unsent = [];

function connect() {
  section.hidden = !source.terminal;
  // Keys meant for one process must not reach the next.
  if (isTyping && !joined.startsWith(`${source.terminal} `)) return setTyping(false);
  const wanted = source.terminal && !document.hidden ? `${source.terminal} ${isTyping}` : "";
  if (wanted === joined && socket?.readyState !== WebSocket.CLOSED) return;
  socket?.close();
  [socket, joined, unsent] = [null, wanted, []];
  if (!wanted) return;
  const path = `${source.api}/${isTyping ? "terminal" : "screen"}?proof=${proof()}`;
  const opened = (socket = new WebSocket(location.origin.replace("http", "ws") + path));
  opened.onopen = () => {
    part("scrolled").replaceChildren();
    part("state").textContent = isTyping ? "Live, and taking your keys" : "Live, read-only";
    unsent.splice(0).forEach(send);
  };
  opened.onmessage = ({ data }) => socket === opened && show(JSON.parse(data));
  opened.onclose = () => socket === opened && (part("state").textContent = "Not connected");
}

function rowOf(line) {
  const row = make("div", { line });
  row.append(draw(line));
  return row;
}

function show(frame) {
  const [scrolled, rows, cursor] = [part("scrolled"), part("lines"), part("cursor")];
  const wasAtEnd = pane.scrollHeight - pane.scrollTop - pane.clientHeight < 4;
  modes = frame.modes;
  scrolled.append(...frame.scrolled.map(rowOf));
  for (let extra = scrolled.childElementCount - SCROLLBACK; extra > 0; extra--) scrolled.firstChild.remove();
  scrolled.hidden = frame.alternate;
  const old = [...rows.children];
  frame.lines.forEach((line, place) => {
    if (!old[place]) rows.append(rowOf(line));
    else if (old[place].line !== line) old[place].replaceWith(rowOf(line));
  });
  old.slice(frame.lines.length).forEach((row) => row.remove());
  const [row, column] = frame.cursor;
  Object.assign(cursor, { textContent: frame.echo, hidden: !modes.includes(VISIBLE_CURSOR) });
  Object.assign(cursor.style, { top: `${row - 1}lh`, left: `${column - 1}ch` });
  pane.style.setProperty("--rows", frame.lines.length);
  if (wasAtEnd) pane.scrollTop = pane.scrollHeight;
}

function setTyping(wish) {
  isTyping = wish;
  part("type").ariaPressed = wish;
  part("keys").hidden = !wish;
  connect();
}

function send(keys) {
  if (socket?.readyState === WebSocket.OPEN) socket.send(new TextEncoder().encode(keys));
  else unsent.push(keys);
  pane.scrollTop = pane.scrollHeight;
}

/** What a terminal sends for a key that is not plain text. */
function sequenceOf({ key, ctrlKey, altKey, shiftKey }) {
  const held = (shiftKey ? 1 : 0) + (altKey ? 2 : 0) + (ctrlKey ? 4 : 0);
  if (key in CURSOR_KEYS) {
    return `\x1b${held ? `[1;${held + 1}` : modes.includes(APPLICATION_KEYS) ? "O" : "["}${CURSOR_KEYS[key]}`;
  }
  if (key in NUMBERED_KEYS) return `\x1b[${NUMBERED_KEYS[key]}~`;
  if (key === "Tab" && shiftKey) return "\x1b[Z";
  // Ctrl+V pastes, and Ctrl with Alt is how some keyboards reach their symbols.
  if (ctrlKey && !altKey && /^[a-uw-z[\\]$/.test(key)) return String.fromCharCode(key.charCodeAt(0) & 31);
  if (altKey && !ctrlKey && /^[a-z]$/.test(key)) return `\x1b${key}`;
  return KEYS[key];
}

keyboard.addEventListener("keydown", (event) => {
  if (event.isComposing || event.metaKey) return;
  if (event.ctrlKey && (event.key === "]" || event.code === "BracketRight")) {
    setTyping(false);
    return part("type").focus();
  }
  const keys = sequenceOf(event);
  if (!keys) return;
  event.preventDefault();
  send(keys);
});
for (const sign of ["input", "compositionend"]) {
  keyboard.addEventListener(sign, ({ isComposing }) => {
    if (isComposing || !keyboard.value) return;
    send(keyboard.value);
    keyboard.value = "";
  });
}
keyboard.addEventListener("paste", (event) => {
  event.preventDefault();
  // An escape in what is pasted could end the paste early, and have the rest taken as typed.
  const text = event.clipboardData.getData("text/plain").replaceAll("\x1b", "").replace(/\r?\n/g, "\r");
  send(modes.includes(BRACKETED_PASTE) ? `\x1b[200~${text}\x1b[201~` : text);
});
part("keys").addEventListener("click", ({ target }) => target.dataset.key && send(sequenceOf(target.dataset)));
part("type")?.addEventListener("click", () => {
  setTyping(!isTyping);
  keyboard.focus();
});
pane.addEventListener("click", () => getSelection().isCollapsed && keyboard.focus({ preventScroll: true }));

document.addEventListener("redrawn", connect);
document.addEventListener("visibilitychange", connect);
connect();
