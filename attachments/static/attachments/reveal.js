// The sharp thumbnail is fetched only on a click, because the server records who saw it.
document.addEventListener("click", (event) => {
  const button = event.target.closest("button.ml-file-picture");
  if (!button) return;
  const image = button.querySelector("img");
  [image.src, button.dataset.other] = [button.dataset.other, image.src];
  button.setAttribute("aria-pressed", button.getAttribute("aria-pressed") !== "true");
  // After a mouse click, Enter should go to the page, and not blur the picture again.
  if (event.detail) button.blur();
});

// A picture that fails cannot say why, so its address is asked again. Fetching a blurred one is never recorded.
let isExplained = false;
async function explain(image) {
  const grid = image.closest(".ml-files") ?? image.closest(".ml-file-picture");
  if (isExplained || !grid || !image.src.endsWith("/blurred/")) return;
  const answer = await fetch(image.src).catch(() => null);
  if (isExplained || answer?.status !== 503) return;
  isExplained = true;
  const notice = Object.assign(document.createElement("p"), { className: "ml-notice bad", role: "alert" });
  notice.textContent = `The pictures cannot be shown. ${(await answer.json().catch(() => ({}))).detail ?? ""}`;
  grid.before(notice);
}
document.addEventListener("error", (event) => event.target instanceof HTMLImageElement && explain(event.target), true);
for (const image of document.querySelectorAll(".ml-file-picture img")) {
  if (image.complete && image.currentSrc && !image.naturalWidth) explain(image);
}
