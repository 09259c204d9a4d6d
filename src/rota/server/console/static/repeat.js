// Repeat shows the times that a schedule would have, as it is typed.

import { call } from "./api.js";
import { byId, make, say } from "./dom.js";

let asking = null;

function show(words, times = []) {
  const [sentence, list] = byId("next-times").children;
  say(sentence, words);
  list.replaceChildren(...times.map((time) => make("li", { textContent: time })));
}

document.querySelector("#repeat [name='keys.schedule']")?.addEventListener("input", async ({ target }) => {
  asking?.abort();
  asking = new AbortController();
  if (!target.value.trim()) return show("");
  try {
    const draft = { keys: { schedule: target.value } };
    const { faults, sentence, zone, times } = await call("POST /api/drafts/preview", draft, asking.signal);
    show(faults.find(({ at }) => at[0] === "schedule")?.words ?? `${sentence} (${zone})`, times);
  } catch (error) {
    if (error.name !== "AbortError") show(error.message);
  }
});
