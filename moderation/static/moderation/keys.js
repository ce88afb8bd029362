// Keyboard shortcuts. An element's data-key names the key that clicks it, or that focuses it if it takes text.
"use strict";

(() => {
  const all = (selector, within = document) => [...within.querySelectorAll(selector)];
  const takesText = (element) => element.matches("textarea, select, input:not([type=checkbox], [type=radio])");

  function moveAmongRows(step) {
    const rows = all("[data-row]"), at = rows.indexOf(document.activeElement);
    rows[at < 0 ? 0 : Math.max(0, Math.min(rows.length - 1, at + step))]?.focus();
  }

  document.addEventListener("keydown", (event) => {
    const focused = event.target, key = event.key?.length === 1 ? event.key.toLowerCase() : event.key;
    if (event.isComposing || event.altKey) return;
    if (event.ctrlKey || event.metaKey) {
      if (key === "Enter" && !event.repeat) (focused.form ?? document).querySelector("[data-key=Enter]")?.click();
      return;
    }
    if (takesText(focused)) {
      if (key === "Escape") focused.blur();
      return;
    }
    if (key === "j" || key === "k") return moveAmongRows(key === "j" ? 1 : -1);
    // Enter belongs to a link or button that has the focus, and a key held down must not decide the next case too.
    if (event.repeat || (key === "Enter" && focused.matches("a, button, summary"))) return;
    const control = all("[data-key]").find((element) => element.dataset.key === key);
    if (!control) return;
    event.preventDefault();
    if (takesText(control)) {
      control.focus();
      control.setSelectionRange(control.value.length, control.value.length);
    } else {
      focused.blur();
      control.click();
      document.getElementById(control.dataset.then)?.focus();
    }
  });

  document.addEventListener("change", ({ target: changed }) => {
    if (changed.name === "choice" && changed.checked) {
      for (const other of all("[name=choice]", changed.form)) {
        if (other !== changed && ("alone" in other.dataset || "alone" in changed.dataset)) other.checked = false;
      }
    }
    if (changed.dataset.reason) {
      // Name the new rule where the reason names another, and keep whatever the moderator wrote.
      const reason = changed.form.elements.reason;
      const named = all("[data-title]").map((rule) => rule.dataset.title).find((title) => reason.value.includes(title));
      if (named) reason.value = reason.value.replaceAll(named, () => changed.dataset.title);
      else if (!reason.value.trim()) reason.value = changed.dataset.reason;
    }
  });
})();
