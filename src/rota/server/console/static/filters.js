// A form with data-filters narrows its page as it is filled in, and keeps the address in step.

import { refresh } from "./live.js";

const form = document.querySelector("[data-filters]");

function apply(event) {
  event.preventDefault();
  const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  history.replaceState(null, "", query.size ? `?${query}` : location.pathname);
  refresh();
}

form?.addEventListener("input", apply);
form?.addEventListener("submit", apply);
