// An invitation is in the address's fragment, and is taken up only by a press, so no preview can spend it.

const problem = document.querySelector(".problem");
let code = "";

function offer(link) {
  const [, kind, found] = link.trim().match(/#(invited|passkey)=([\w-]+)/) ?? [];
  const shown = kind ?? document.querySelector("main").dataset.entrance;
  code = found ?? "";
  for (const way of document.querySelectorAll("main > div")) way.hidden = way.id !== shown;
}

async function step(type, fields) {
  const response = await fetch("/sign-in", { method: "POST", body: JSON.stringify({ type, code, ...fields }) });
  const answer = await response.json().catch(() => ({ error: "Rota is not answering. Is the daemon running?" }));
  if (answer.proof) localStorage.setItem("proof", answer.proof);
  if (response.ok) return answer;
  if (response.status === 403 || response.status === 429) offer("");
  throw new Error(answer.error.replaceAll("`", ""));
}

const bytes = (text) => new TextEncoder().encode(text);
const base64url = (buffer) =>
  btoa(String.fromCharCode(...new Uint8Array(buffer))).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");

async function withPasskey() {
  const options = await step("challenge");
  const publicKey = { ...options, challenge: bytes(options.challenge) };
  if (code) publicKey.user.id = bytes(options.user.id);
  const { id, type, response } = await navigator.credentials[code ? "create" : "get"]({ publicKey }).catch(() => {
    throw new Error("No passkey was given. It needs this device's screen lock, or a security key with a PIN.");
  });
  const parts = ["clientDataJSON", ...(code ? ["attestationObject"] : ["authenticatorData", "signature"])];
  const encoded = Object.fromEntries(parts.map((part) => [part, base64url(response[part])]));
  await step("answer", { challenge: options.challenge, credential: { id, rawId: id, type, response: encoded } });
}

for (const button of document.querySelectorAll("button")) {
  button.addEventListener("click", async () => {
    button.disabled = true;
    problem.textContent = "";
    try {
      await (button.parentElement.id === "invited" ? step("accept") : withPasskey());
      location.replace("/");
    } catch (error) {
      problem.textContent = error.message;
      button.disabled = false;
    }
  });
}

// Signing in ends at Home, often in another tab, which goes on to this page.
if (location.pathname === "/") localStorage.removeItem("wanted");
else if (location.pathname !== "/sign-in") {
  localStorage.setItem("wanted", JSON.stringify({ address: location.href, at: Date.now() }));
}

offer(location.hash);
addEventListener("hashchange", () => offer(location.hash));
document.querySelector("input").addEventListener("input", ({ target }) => offer(target.value));
