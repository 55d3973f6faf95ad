// What every page needs, and what the other scripts share. The server draws the pages.
// Text goes into a page only through textContent.
"use strict";

const one = (selector, within = document) => within.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
const say = (text) => (one("#status").textContent = text);
const GONE = "Calibrant does not answer. Start it again, and go on in the page that it opens.";

function on(type, selector, handle) {
  document.addEventListener(type, (event) => {
    const element = event.target.closest?.(selector);
    if (element) handle(element, event);
  });
}

on("click", "[aria-controls]", (button) => {
  const part = document.getElementById(button.getAttribute("aria-controls"));
  button.setAttribute("aria-expanded", part.classList.toggle("unfolded"));
  one("textarea", part)?.focus();
});
on("click", "#print", () => print());
on("click", "#copy", async (button) => {
  await navigator.clipboard.writeText(one("#command").textContent);
  button.textContent = "Copied";
});

// The browser would show a file that was dropped beside its box in place of the page.
for (const type of ["dragover", "drop"]) {
  document.addEventListener(type, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
}

async function filesOf(entry) {
  if (entry.isFile) {
    const file = await new Promise((...ends) => entry.file(...ends));
    return [Object.assign(file, { droppedPath: entry.fullPath.slice(1) })];
  }
  const reader = entry.createReader();
  const entries = [];
  // A folder's entries come a hundred at a time.
  for (let more; (more = await new Promise((...ends) => reader.readEntries(...ends))).length; ) {
    entries.push(...more);
  }
  return (await Promise.all(entries.map(filesOf))).flat();
}

const withoutHidden = (files) => files.filter((file) => !file.name.startsWith("."));
// Each file travels with a few lines of its own.
const bytesToSend = (files) => files.reduce((sum, file) => sum + file.size + 400, 0);

// Return the files that were dropped, with those in folders. Call it while the event lasts.
async function droppedFiles({ items }) {
  const found = [...items].filter((item) => item.kind === "file").map((item) =>
    item.webkitGetAsEntry()?.isDirectory ? filesOf(item.webkitGetAsEntry()) : item.getAsFile());
  return (await Promise.all(found)).flat();
}

if (new URLSearchParams(location.search).has("token")) history.replaceState(null, "", location.pathname);
