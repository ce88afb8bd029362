// The browser's part in making an opened form act once.
(() => {
  // Back fetches the page again and refills what was typed. It is still the same opening, so it keeps its keys.
  addEventListener("DOMContentLoaded", () => {
    const fields = [...document.getElementsByName("form_key")];
    const isReturn = performance.getEntriesByType("navigation")[0]?.type === "back_forward";
    const kept = (isReturn && history.state?.formKeys) || [];
    fields.forEach((field, index) => { field.value = kept[index] ?? field.value; });
    if (fields.length) history.replaceState({ ...history.state, formKeys: fields.map((field) => field.value) }, "");
  });

  // A browser shows only the answer to the last click, and a secret is only in the answer to the first.
  let last = {};
  document.addEventListener("submit", (event) => {
    if (event.target.getAttribute("method") !== "post") return;
    const sent = new URLSearchParams(new FormData(event.target, event.submitter)).toString();
    if (last.form === event.target && last.sent === sent && event.timeStamp - last.at < 10000) event.preventDefault();
    else last = { form: event.target, sent, at: event.timeStamp };
  });
})();
