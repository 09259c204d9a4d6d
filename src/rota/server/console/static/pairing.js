// Shows an invitation, and forgets it when its dialog closes.

const dialog = document.getElementById("invitation");

function show({ link, qr, words }) {
  const squares = qr.flatMap((row, y) => [...row].map((dark, x) => (dark === "1" ? `M${x} ${y}h1v1h-1z` : "")));
  dialog.querySelector("svg").setAttribute("viewBox", `0 0 ${qr.length} ${qr.length}`);
  dialog.querySelector("path").setAttribute("d", squares.join(""));
  dialog.querySelector("p").textContent = words;
  dialog.querySelector("input").value = link;
}

document.getElementById("pair").addEventListener("done", ({ currentTarget: asking, detail }) => {
  asking.close();
  show(detail);
  dialog.showModal();
});
dialog.addEventListener("close", () => show({ link: "", qr: [], words: "" }));
dialog.querySelector("input").addEventListener("focus", ({ target }) => target.select());
