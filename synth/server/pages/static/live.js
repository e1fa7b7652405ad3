// Keeps a view up to date. An element with data-follow names a job's event stream; data-poll has none.

import { ROOT, complain, refresh } from "./api.js";

const PAUSE = 1000, POLL = 3000; // Milliseconds.
let stream = null, due = false, busy = false, broken = false;

async function update() {
  due = true;
  if (busy) return;
  busy = true;
  while (due) {
    due = false;
    try {
      await refresh();
      if (broken) complain(null);
      broken = false;
    } catch (error) {
      if (!broken) complain(error);
      broken = true;
    }
    await new Promise((resolve) => setTimeout(resolve, PAUSE));
  }
  busy = false;
}

// A browser opens only six connections to a host, so a hidden tab gives up its stream.
function follow() {
  const url = document.hidden ? undefined : document.querySelector("[data-follow]")?.dataset.follow;
  if (url && !stream) {
    stream = new EventSource(ROOT + url);
    stream.onmessage = stream.onerror = update;
  } else if (!url && stream) {
    stream.close();
    stream = null;
  }
}

follow();
document.addEventListener("refreshed", follow);
document.addEventListener("visibilitychange", follow);
setInterval(() => {
  if (!document.hidden && document.querySelector("[data-poll]")) update();
}, POLL);
