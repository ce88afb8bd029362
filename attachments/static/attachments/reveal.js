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
