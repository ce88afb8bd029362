// A browser shows only the answer to the last click, and a secret is only in the answer to the first.
(() => {
  let sentAt = -Infinity;
  document.addEventListener("submit", (event) => {
    if (event.target.getAttribute("method") !== "post") return;
    if (event.timeStamp - sentAt < 10000) event.preventDefault();
    else sentAt = event.timeStamp;
  });
})();
