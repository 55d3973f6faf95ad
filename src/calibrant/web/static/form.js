// A task's form: it is sent and drawn again without losing the user's place.
"use strict";

const MOST_ADDRESS = 30000;

function complain(source, text) {
  one(".error", source)?.remove();
  one(".drop", source).after(make("p", { className: "note fail error", role: "alert", textContent: text }));
}

const CONTROLS = "#task :is(input, select, textarea)[name]:not([type=file], [type=hidden]), .pasted input";
// A tick is known by its value, since its place in the list may change.
const sameControl = (old) =>
  old.type === "checkbox"
    ? all(CONTROLS).find((each) => each.name === old.name && each.value === old.value)
    : document.getElementById(old.id);

// The address holds the form, so that Back and a reload bring it back as it was.
function remember() {
  const form = one("#task");
  const entries = [...new FormData(form)].filter(([name, value]) => value && !name.includes(":"));
  // An empty choice of a file is kept, or the thing in use would return.
  for (const { dataset } of all("[data-drop]")) {
    const chosen = entries.some(([name]) => name === dataset.field);
    if (!chosen && document.getElementsByName(dataset.field).length) entries.push([dataset.field, ""]);
  }
  const query = String(new URLSearchParams(entries));
  const kept = query && query.length < MOST_ADDRESS;
  history.replaceState(null, "", form.getAttribute("action") + (kept ? `?${query}` : ""));
}

// The controls that were changed while a new form was on its way.
const edited = new Set();
on("input", CONTROLS, (control) => edited.add(control) && remember());

function showForm(page, focused) {
  const opened = all("#task details[open][id]").map((each) => each.id);
  const { selectionStart, selectionEnd } = document.activeElement;
  const changed = [...edited];
  const scrolled = all(".pasted").map((grid) => [grid.scrollLeft, grid.scrollTop]);
  one("#task").replaceWith(one("#task", page));
  for (const id of opened) document.getElementById(id)?.setAttribute("open", "");
  all(".pasted").forEach((grid, place) => grid.scrollTo(...(scrolled[place] ?? [0, 0])));
  for (const old of changed) {
    Object.assign(sameControl(old) ?? {}, old.type === "checkbox" ? { checked: old.checked } : { value: old.value });
  }
  document.dispatchEvent(new Event("formshown"));
  const control = document.getElementById(focused);
  control?.focus({ preventScroll: true });
  if (selectionStart != null) control?.setSelectionRange?.(selectionStart, selectionEnd);
  remember();
  if (!changed.length && !control?.closest(".pasted")) one("#task .error")?.focus();
}

// Post a form. `request.page` gives the page that comes back, or null; never, once it is aborted.
function post(form, body, onprogress = null) {
  const request = new XMLHttpRequest();
  request.open("POST", form.getAttribute("action"));
  request.responseType = "document";
  request.upload.onprogress = onprogress;
  request.page = new Promise((answer) => (request.onload = request.onerror = () => answer(request.response)));
  request.send(body);
  return request;
}

// Post the form for the sake of some parts of the answer. Corrected cells wait for a refresh.
function postQuietly(form, extra = []) {
  const body = new FormData(form);
  for (const grid of all(".pasted")) body.delete(`corrected:${grid.dataset.cells}`);
  for (const entry of extra) body.append(...entry);
  return post(form, body);
}

function replacePart(selector, page) {
  const part = page && one(selector, page);
  if (part) one(selector)?.replaceWith(part);
}

let pending = null;
// While a painted map is being saved, this is a promise, for which other requests wait.
let saving = null;

// Send the form with `extra` fields, and show the form that comes back.
async function refresh(extra = []) {
  const form = one("#task");
  const pressed = document.activeElement.id;
  form.setAttribute("aria-busy", "true");
  // Until new files have arrived, a run would be of the old ones.
  form.inert = extra.length > 0;
  if (saving) await saving;
  const body = new FormData(form);
  for (const entry of extra) body.append(...entry);
  pending?.abort();
  edited.clear();
  const request = (pending = post(form, body, ({ loaded, total }) =>
    say(loaded < total ? `Copying the files, ${Math.floor((100 * loaded) / total)} %` : "Reading…")));
  const page = await request.page;
  pending = null;
  form.removeAttribute("aria-busy");
  form.inert = false;
  if (!(page && one("#task", page))) return say(refusalOf(request));
  say("");
  showForm(page, document.activeElement.id || pressed);
}

function refusalOf({ response, status, statusText }) {
  return (response && one(".note", response)?.textContent) || (status ? `That did not work (${statusText}).` : GONE);
}

function upload(source, files) {
  const { mostBytes, mostFiles } = one("#task").dataset;
  const kept = withoutHidden(files);
  if (!kept.length) {
    complain(source, "There are no files in that.");
  } else if (bytesToSend(kept) > mostBytes || kept.length > mostFiles) {
    complain(source, `One upload may hold ${mostBytes / 1e6} MB in ${mostFiles} files. Split the data.`);
  } else {
    // An upload is named after the folder at the start of its files' paths.
    const pathOf = (file) => file.droppedPath || file.webkitRelativePath || file.name;
    refresh(kept.map((file) => [`upload:${source.dataset.field}`, file, pathOf(file)]));
  }
}

on("change", ".rereads :is(input, select), #task:has(#method-settings > *) select", (control) => {
  const { heading } = control.dataset;
  if (heading) return refresh([["meaning:heading", heading], ["meaning:chosen", control.value]]);
  // By then the focus has reached the next cell, where it is to stay.
  if (control.closest(".pasted")) return setTimeout(refresh);
  if (control.type !== "file") return refresh();
  const files = [...control.files];
  control.value = "";
  upload(control.closest("[data-drop]"), files);
});
// Only the account of the columns is replaced, so that nothing typed meanwhile is lost.
let accounting = null;
on("change", "#task :is(input, select, textarea):not(.rereads *)", async ({ form }) => {
  accounting?.abort();
  const page = await (accounting = postQuietly(form)).page;
  if (form.isConnected) replacePart("#account", page);
});
// Corrected cells go with any request, so that a run is always of the cells in view.
on("formdata", "#task", (_, { formData }) => {
  for (const grid of all(".pasted")) {
    if (all("input", grid).every((cell) => cell.value === cell.defaultValue)) continue;
    const lines = all("tr", grid).map((row) => all("input", row).map((cell) => cell.value).join("\t"));
    formData.set(`corrected:${grid.dataset.cells}`, lines.join("\n"));
  }
});
on("keydown", ".pasted input", (cell, event) => {
  if (event.key !== "Enter") return;
  event.preventDefault(); // It would start the run.
  const row = cell.closest("tr");
  one("input", (row.nextElementSibling ?? row.parentElement.rows[0]).cells[cell.parentElement.cellIndex]).focus();
  document.activeElement.select();
});
on("submit", "#task", (form, event) => {
  const button = event.submitter;
  if (button.name === "run" && !saving) return pending?.abort();
  event.preventDefault();
  if (button.name === "run") saving.then((saved) => saved && form.requestSubmit(button));
  else refresh(button.name ? [[button.name, button.value]] : []);
});
on("paste", ".cells textarea", () => setTimeout(() => refresh()));

// A file dropped beside the boxes can go only to the data's, and only while that is empty.
function dropTarget({ target }) {
  const fold = target.closest?.("details[id$=-fold]");
  return target.closest?.("[data-drop]") ?? one(fold ? "[data-drop]" : "[data-awaited]", fold ?? document);
}
for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, async (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    const source = dropTarget(event);
    for (const each of all("[data-drop]")) each.classList.toggle("over", each === source && type === "dragover");
    if (type !== "drop" || one("#task").inert) return;
    if (!source) return say("Drop the file on the box that it is for.");
    upload(source, await droppedFiles(event.dataTransfer));
  });
}

remember();
one("#task .error")?.focus();
