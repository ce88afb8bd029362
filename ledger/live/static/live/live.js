// Keeps admin pages current. An element with an id and data-live="CHANNEL" is replaced by its copy from the
// page's own URL when that channel fires. One with data-live-count="CHANNEL" shows that channel's unread count.
"use strict";

document.addEventListener("DOMContentLoaded", () => {
  const PAUSE_MS = 500, LONGEST_RETRY_MS = 15000, LOGGED_OUT = 4401;
  const all = (selector, within = document) => [...within.querySelectorAll(selector)];
  const channels = new Set(all("[data-live], [data-live-count]").map((e) => e.dataset.live || e.dataset.liveCount));
  const stale = new Set();
  let refreshing = false, failures = 0;

  // A form's token is masked anew on every page, so it says nothing about a change.
  const markup = (element) => element.outerHTML.replace(/name="csrfmiddlewaretoken" value="\w+"/g, "");
  const shown = new Map(all("[data-live][id]").map((element) => [element.id, markup(element)]));

  const isEdited = (field) => {
    if (field.options) {
      const first = Math.max(0, [...field.options].findIndex((option) => option.defaultSelected));
      return field.selectedIndex > -1 && field.selectedIndex !== first;
    }
    return ["checkbox", "radio"].includes(field.type) ? field.checked !== field.defaultChecked : field.value !== field.defaultValue;
  };
  const isInUse = (element) =>
    all("input, textarea, select", element).some((field) => field === document.activeElement || isEdited(field));

  function replace(element, fresh) {
    const focused = element.contains(document.activeElement) && document.activeElement;
    shown.set(element.id, markup(fresh));
    element.replaceWith(fresh);
    window.htmx?.process(fresh);
    if (focused) {
      const href = focused.getAttribute("href");
      (document.getElementById(focused.id) || all("a", fresh).find((a) => a.getAttribute("href") === href))?.focus();
    }
    fresh.dispatchEvent(new CustomEvent("live:refreshed", { bubbles: true }));
  }

  // One request at a time, however many frames come. What a person is filling in waits until they are done.
  async function refresh() {
    if (refreshing || document.hidden || !stale.size) return;
    refreshing = true;
    const ids = [...stale].filter((id) => document.getElementById(id) && !isInUse(document.getElementById(id)));
    let pause = PAUSE_MS;
    ids.forEach((id) => stale.delete(id));
    try {
      if (ids.length) {
        const onlyBadges = ids.every((id) => document.getElementById(id).closest("#nav-sidebar-apps"));
        const response = await fetch(onlyBadges ? "/admin/live/badges/" : location.href, { headers: { "HX-Request": "true" } });
        if (response.status >= 500) throw new Error(response.statusText);
        const page = new DOMParser().parseFromString(await response.text(), "text/html");
        for (const id of ids) {
          const element = document.getElementById(id), fresh = page.getElementById(id);
          if (!element || !fresh || markup(fresh) === shown.get(id)) continue;
          if (isInUse(element)) stale.add(id);
          else replace(element, fresh);
        }
      }
    } catch {
      ids.forEach((id) => stale.add(id));
      pause = LONGEST_RETRY_MS / 3;
    }
    setTimeout(() => { refreshing = false; refresh(); }, pause);
  }

  function receive({ type, channel, payload }) {
    if (type === "error") return;
    if (type === "subscribed") {
      failures = 0;
      document.documentElement.dataset.liveState = "connected";
    }
    if (type === "notification.badge") {
      for (const badge of all("[data-live-count]").filter((e) => e.dataset.liveCount === channel)) {
        badge.dataset.count = payload.unread;
        badge.textContent = payload.unread > 99 ? "99+" : payload.unread;
      }
    }
    // "subscribed" counts too: something may have changed since the page was drawn, or while we were away.
    all("[data-live][id]").filter((e) => e.dataset.live === channel).forEach((e) => stale.add(e.id));
    refresh();
  }

  function connect() {
    const socket = new WebSocket(`${location.protocol.replace("http", "ws")}//${location.host}/ws/`);
    socket.onopen = () => channels.forEach((subscribe) => socket.send(JSON.stringify({ subscribe })));
    socket.onmessage = (message) => receive(JSON.parse(message.data));
    socket.onclose = ({ code }) => {
      document.documentElement.dataset.liveState = "disconnected";
      const wait = code === LOGGED_OUT ? LONGEST_RETRY_MS : Math.min(LONGEST_RETRY_MS, 500 * 2 ** failures++);
      setTimeout(connect, wait * (0.5 + Math.random() / 2));
    };
  }

  document.addEventListener("visibilitychange", refresh);
  if (channels.size) connect();
});
