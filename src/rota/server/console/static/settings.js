// A passphrase must be typed twice alike, and no secret stays in a dialog that has closed.

document.addEventListener("input", ({ target: { form } }) => {
  const again = form?.querySelector("[data-again]");
  again?.setCustomValidity(again.value === form.elements.passphrase.value ? "" : "The two differ.");
});

function forget({ target: dialog }) {
  for (const field of dialog.querySelectorAll("[type=password]")) field.value = "";
  dialog.querySelector(".problem")?.remove();
}

document.addEventListener("close", forget, { capture: true });
