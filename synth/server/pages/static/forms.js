// Sends a form with data-send="METHOD ROUTE" as JSON, its files uploaded first.
//
//   data-confirm    a question to ask first
//   data-opens-job  go to the job that comes back, instead of refreshing this view
//   data-meanwhile  what to say until the answer comes
//   data-next       the address to show next
//
// A button's own data-send or data-next goes before its form's.

import { ROOT, complain, refresh, send } from "./api.js";

let busy = false;

document.addEventListener("submit", async (event) => {
  const form = event.target, button = event.submitter;
  const options = { ...form.dataset, ...button?.dataset };
  if (!options.send) return;
  event.preventDefault();
  // A second key press must not fall on a row that has not been shown yet.
  if (busy || (options.confirm && !confirm(options.confirm))) return;
  busy = true;
  form.ariaBusy = "true";
  complain(null, form);
  say(form, options.meanwhile ?? "");
  try {
    const [method, route] = options.send.split(" ");
    const reply = await send(method, route, method === "DELETE" ? undefined : await bodyOf(form, button));
    if ("opensJob" in options) {
      location.assign(`${ROOT}/runs/${encodeURIComponent(reply.id)}`);
    } else {
      await refresh(options.next);
      if (options.next) {
        history.replaceState(null, "", options.next);
        scrollTo(0, 0);
      }
    }
  } catch (error) {
    complain(error, form);
  } finally {
    busy = false;
    form.ariaBusy = null;
    say(form, "");
  }
});

async function bodyOf(form, button) {
  const body = {};
  for (const field of form.elements) {
    if (!field.name || !field.value || field.matches(":disabled, [type=radio]:not(:checked)")) continue;
    if (field.type === "submit" && field !== button) continue;
    const value = await valueOf(field);
    if ("settings" in field.dataset) Object.assign(body, await send("POST", "/settings", { text: value }));
    else body[field.name] = "list" in field.dataset ? [body[field.name] ?? [], value].flat() : value;
  }
  if (body.dry_run) delete body.name; // An estimate would use the name up.
  return body;
}

async function valueOf(field) {
  if (field.type === "file") {
    const ids = [];
    for (const file of field.files) {
      say(field.form, `Uploading ${file.name}…`);
      ids.push((await send("POST", `/uploads?${new URLSearchParams({ name: file.name })}`, file)).id);
    }
    return field.multiple ? ids : ids[0];
  }
  if (field.type === "number") return field.valueAsNumber / ("percent" in field.dataset ? 100 : 1);
  return "json" in field.dataset ? JSON.parse(field.value) : field.value;
}

function say(form, words) {
  const place = form.querySelector("[role=status]");
  if (place) place.textContent = words;
}

// The form that starts a job shows the settings of the chosen job alone.
function showSettings() {
  const job = document.querySelector("[name=job]:checked")?.value;
  for (const group of document.querySelectorAll("fieldset[data-job]")) {
    group.hidden = group.disabled = group.dataset.job !== job;
  }
  for (const input of document.querySelectorAll("[data-input]")) input.name = job === "generate" ? "from" : "files";
}

showSettings();
addEventListener("pageshow", showSettings);
document.addEventListener("change", ({ target }) => {
  if (target.name === "job") showSettings();
  if (target.matches("form[data-eager] select")) target.form.requestSubmit();
});

// The name under which this browser's verdicts and labels are saved.
document.addEventListener("submit", (event) => {
  if (!event.target.matches("[data-signs]")) return;
  event.preventDefault();
  const name = encodeURIComponent(event.target.elements.person.value.trim());
  document.cookie = `synth-person=${name}; path=${ROOT}/; max-age=31536000; samesite=lax`;
  location.reload();
});
