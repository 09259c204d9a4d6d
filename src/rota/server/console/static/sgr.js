// Terminal output as elements. Colours and styles are obeyed, every other sequence is dropped, and the rest is text.

import { make } from "./dom.js";

const SEQUENCES = /\x1b(?:\[([0-9;:]*)m|\[[0-?]*[ -/]*[@-~]?|[\]P_^X][^\x07\x1b]*(?:\x07|\x1b\\)?|[ -/]*[0-~]?)|[\x00-\x08\x0b-\x1f\x7f-\x9f]/g;
const DIRECTION_OVERRIDES = /[\u202a-\u202e\u2066-\u2069]/g;

export const UNSTYLED = Object.freeze({});

const SWITCHES = {
  1: { bold: true },
  2: { faint: true },
  3: { italic: true },
  4: { underline: true },
  7: { reverse: true },
  9: { struck: true },
  22: { bold: false, faint: false },
  23: { italic: false },
  24: { underline: false },
  27: { reverse: false },
  29: { struck: false },
  39: { ink: null },
  49: { paper: null },
};
const COLOURED = { 38: "ink", 48: "paper", 58: "unused" };

function paletteColour(number) {
  if (number < 16) return `var(--ansi-${number})`;
  if (number >= 232) return rgb(Array(3).fill(8 + 10 * (number - 232)));
  const levels = [36, 6, 1].map((size) => Math.floor((number - 16) / size) % 6);
  return rgb(levels.map((level) => level && 55 + 40 * level));
}

const rgb = (levels) => `rgb(${levels.map(Number).join(" ")})`;

function restyled(before, parameters) {
  let style = before;
  const codes = parameters.split(";");
  while (codes.length) {
    const [head, ...parts] = codes.shift().split(":");
    const code = Number(head);
    let change = SWITCHES[code === 4 && parts[0] === "0" ? 24 : code];
    if (code === 0) style = UNSTYLED;
    else if (code in COLOURED) {
      const [mode, ...values] = parts.length ? parts : codes.splice(0, codes[0] === "5" ? 2 : 4);
      change = { [COLOURED[code]]: mode === "5" ? paletteColour(Number(values[0])) : rgb(values.slice(-3)) };
    } else if (code % 10 < 8) {
      const [part, first] = { 3: ["ink", 0], 4: ["paper", 0], 9: ["ink", 8], 10: ["paper", 8] }[Math.floor(code / 10)] ?? [];
      if (part) change = { [part]: paletteColour(first + (code % 10)) };
    }
    if (change) style = { ...style, ...change };
  }
  return style;
}

/** The text as it reads. */
export const plain = (output) => output.replace(SEQUENCES, "").replace(DIRECTION_OVERRIDES, "\ufffd");

/** The style in force at the end of some output. */
export function styleAfter(output, style) {
  if (!output.includes("\x1b")) return style;
  for (const [, parameters] of output.matchAll(SEQUENCES)) {
    if (parameters !== undefined) style = restyled(style, parameters);
  }
  return style;
}

/** Nodes that show one line, which begins in `style`. */
export function draw(output, style = UNSTYLED) {
  const nodes = document.createDocumentFragment();
  let place = 0;
  const addUntil = (end) => end > place && nodes.append(styled(plain(output.slice(place, end)), style));
  for (const { 0: sequence, 1: parameters, index } of output.matchAll(SEQUENCES)) {
    addUntil(index);
    place = index + sequence.length;
    if (parameters !== undefined) style = restyled(style, parameters);
  }
  addUntil(output.length);
  return nodes;
}

function styled(text, style) {
  if (style === UNSTYLED) return text;
  const span = make("span", { textContent: text });
  span.classList.add(...["bold", "faint", "italic", "underline", "struck"].filter((name) => style[name]));
  // Black is chosen for light terminals, and would vanish on this dark one.
  const ink = style.ink === paletteColour(0) && !style.paper ? paletteColour(8) : style.ink;
  const [color, background] = style.reverse ? [style.paper ?? "var(--paper)", ink ?? "var(--text)"] : [ink, style.paper];
  Object.assign(span.style, { color: color ?? "", background: background ?? "" });
  return span;
}
