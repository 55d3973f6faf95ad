// The page of a run: its progress, the sorting of its tables, and the excluding of samples.
"use strict";

async function follow(address) {
  try {
    // The server holds each answer back for a moment, and says null when the run has ended.
    for (let stage; (stage = await (await fetch(address)).json()); ) {
      const [label, done, total] = stage;
      one("#stage").textContent = label;
      one("#count").textContent = done < total ? `${done} of ${total}` : "";
      if (done < total) one("#progress").value = done / total;
      else one("#progress").removeAttribute("value");
    }
    location.reload();
  } catch {
    say(GONE);
  }
}

function sortable(heading) {
  const body = heading.closest("table").tBodies[0];
  const button = make("button", { type: "button", textContent: heading.textContent });
  const words = new Intl.Collator(undefined, { numeric: true }).compare;
  heading.replaceChildren(button);
  button.onclick = () => {
    const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    const text = (row) => row.cells[heading.cellIndex].textContent;
    // A figure may have a sign before it and a unit after it, as in "< 0.5" and "6.7 %".
    const number = (row) => parseFloat(text(row).replace("−", "-").replace("∞", "Infinity").replace(/^[<>≤≥±\s]+/, ""));
    const missing = (row) => isNaN(number(row));
    const order = heading.matches(".n")
      ? (a, b) => missing(a) - missing(b) || sign * (number(a) - number(b))
      : (a, b) => sign * words(text(a), text(b));
    body.append(...[...body.rows].sort(order));
    for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  };
}

function refining(form, dialog) {
  const samples = new Set(all("#samples option").map((option) => option.value));
  // A validation sample may have the same id as a calibration sample, as numbered ones do.
  const drawn = all("#report .points:not([aria-label^=Validation]) path");
  const points = drawn.filter((point) => samples.has(point.textContent));
  const changes = new Map();
  const earlier = all("[name=exclude], [name=keep]", form);

  function draw() {
    one("#changes").replaceChildren(...[...changes].flatMap(([sample, [name, value]]) => [
      make("input", { type: "hidden", name, value, disabled: name === "release" }),
      make("button", {
        type: "button",
        className: "chip",
        title: "Undo",
        textContent: `${{ keep: "Keep", exclude: "Exclude", release: "Put back" }[name]} ${sample} ✕`,
        onclick: () => changes.delete(sample) && draw(),
      }),
    ]));
    for (const input of earlier) {
      input.disabled = [...changes.keys()].some((id) => `${input.value}=`.startsWith(`${id}=`));
    }
    for (const point of points) point.classList.toggle("picked", changes.has(point.textContent));
    form.hidden = !changes.size;
  }

  function ask(sample) {
    one("#sample").value = sample;
    one("#sample").setCustomValidity("");
    dialog.showModal();
    one(sample ? "#reason" : "#sample").select();
  }

  for (const point of points) point.classList.add("sample");
  on("click", ".sample", (point) => ask(point.textContent));
  on("click", "[data-exclude]", (button) => ask(button.dataset.exclude));
  for (const name of ["keep", "release"]) {
    on("click", `[data-${name}]`, ({ dataset }) => changes.set(dataset[name], [name, dataset[name]]) && draw());
  }
  on("input", "#sample", (input) =>
    input.setCustomValidity(samples.has(input.value) ? "" : "No calibration sample has this id."));
  on("submit", "#exclusion form", (_, { submitter }) => {
    if (!submitter.value) return;
    const sample = one("#sample").value;
    changes.set(sample, ["exclude", `${sample}=${one("#reason").value}`]);
    draw();
    if (submitter.value === "rebuild") form.requestSubmit(one("[name=run]", form));
  });
}

if (one("[data-progress]")) follow(one("[data-progress]").dataset.progress);
if (one("#rebuild")) refining(one("#rebuild"), one("#exclusion"));
const everyRow = one(".every-row");
for (const table of all("#report table:has(thead)")) {
  const { length } = table.tBodies[0].rows;
  // Sorting a table that was cut short would show a wrong highest value.
  if (everyRow && length >= everyRow.dataset.mostRows) table.parentElement.before(everyRow.cloneNode(true));
  else if (length > 2 && !table.matches(".verdict table:has(caption)")) all("thead th", table).forEach(sortable);
}
