// A browser can add no header when it opens a page, so this fetches the page with the proof and becomes it.
// The request is synchronous so that the page loads as any other does: scripts, anchors and scroll position.

function fetchPage(proof) {
  const request = new XMLHttpRequest();
  request.open("GET", location.href, false);
  request.setRequestHeader("Rota-Proof", proof);
  request.send();
  return request.getResponseHeader("Content-Type")?.startsWith("text/html") ? request : null;
}

// Any site can link here with a made-up proof, so one is kept only if it works.
const handedOver = location.hash.match(/^#proof=([\w-]+)$/)?.[1];
let page = handedOver && fetchPage(handedOver);
if (page) localStorage.setItem("proof", handedOver);
else page = fetchPage(localStorage.getItem("proof") ?? "none");

if (page) {
  history.replaceState(history.state, "", page.responseURL + (handedOver ? "" : location.hash));
  document.write(page.responseText);
} else {
  if (location.pathname !== "/") localStorage.setItem("wanted", JSON.stringify({ address: location.href, at: Date.now() }));
  location.replace("/sign-in?again");
}
