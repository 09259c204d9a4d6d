// Talking to the daemon. A failure is an Error whose message is ready to show.

import { keepHints } from "./dom.js";

export const proof = () => localStorage.getItem("proof") ?? "none";

/** For an address that the browser fetches itself, with no header of ours. */
export const withProof = (path) => `${path}${path.includes("?") ? "&" : "?"}proof=${proof()}`;

async function request(path, options) {
  const headers = { "Rota-Proof": proof(), "Rota-Interactive": "1", "Content-Type": "application/json" };
  const response = await fetch(path, { ...options, headers }).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("Rota is not answering. Is the daemon running?");
  });
  if (response.url.endsWith("/sign-in")) throw new Error("You are signed out. Reload to sign in.");
  if (response.ok) return response;
  const text = await response.text();
  const isJson = response.headers.get("content-type") === "application/json";
  const { error, question, hints } = isJson ? JSON.parse(text) : { error: parse(text).querySelector("main .empty p")?.textContent };
  keepHints(hints);
  throw Object.assign(new Error(error ?? `Rota could not answer (HTTP ${response.status}).`), { question });
}

const parse = (html) => new DOMParser().parseFromString(html, "text/html");

/** Make a request such as "POST /api/tasks", and return its JSON. */
export async function call(line, body, signal) {
  const [method, path] = line.split(" ");
  const answer = await (await request(path, { method, signal, body: body && JSON.stringify(body) })).json();
  keepHints(answer?.hints);
  return answer;
}

/** A page, or a piece of one, as a document. */
export async function load(path, signal) {
  const response = await request(path, { signal });
  if (!response.headers.get("content-type").startsWith("text/html")) throw new Error(`${path} is not a page.`);
  return parse(await response.text());
}

export async function stream(path, signal) {
  return (await request(path, { signal })).body.pipeThrough(new TextDecoderStream());
}
